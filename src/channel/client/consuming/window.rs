//! A consumer's credit. The broker charges each delivery's whole frame, and delivers while the
//! balance is above 0.

pub(super) struct Window {
    size: i64,
    /// Credit granted, less the frames that have been taken or dropped.
    outstanding: i64,
    /// For a window of 0: whether the application is waiting for a message.
    pub(super) wanted: bool,
}

impl Window {
    pub(super) fn new(size: u32) -> Self {
        Self { size: size.min(i32::MAX as u32).into(), outstanding: 0, wanted: false }
    }

    pub(super) fn size(&self) -> usize {
        self.size as usize
    }

    #[inline]
    pub(super) fn release(&mut self, bytes: usize) {
        self.outstanding -= bytes as i64;
    }

    /// The credit that the broker is owed, once that is worth a flow token.
    #[inline]
    pub(super) fn due(&self) -> Option<i64> {
        let target = if self.size > 0 { self.size } else { self.wanted.then_some(1)? };
        Some(target - self.outstanding).filter(|&due| due >= (target + 1) / 2)
    }

    /// The flow token that is due. It is never 0 or -1, which are commands.
    pub(super) fn take_due(&mut self) -> Option<i32> {
        let credits = i32::try_from(self.due()?).unwrap_or(i32::MAX);
        self.outstanding += i64::from(credits);
        Some(credits)
    }
}
