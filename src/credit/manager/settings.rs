use crate::{credit::InvalidWindow, settings::settings};

/// How many bytes a producer may send ahead of the broker's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "producerWindowSize")]
pub struct Window(Option<u32>);

impl Window {
    /// 64 KiB, as in Artemis.
    pub const DEFAULT: Self = Self(Some(65_536));

    /// No flow control: nothing is asked for and no send waits, so the broker can't slow the
    /// producer down.
    ///
    /// ```
    /// use artemis_core_codec::SimpleString;
    /// use artemis_core_codec::credit::{CreditManager, CreditSettings, Window};
    /// use std::time::Instant;
    ///
    /// let mut credits = CreditManager::new(CreditSettings::new().with_window(Window::OFF));
    /// let producer = credits.producer(&SimpleString::from("orders"))?;
    /// credits.try_acquire(&producer, u32::MAX, Instant::now())?;
    /// assert_eq!(credits.poll_event(), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub const OFF: Self = Self(None);

    /// A window of `bytes`.
    ///
    /// # Errors
    /// Credit is asked for in half windows and travels as an `i32`, so `bytes` must be from 2 to
    /// `i32::MAX`.
    pub const fn new(bytes: u32) -> Result<Self, InvalidWindow> {
        if bytes < 2 || bytes > i32::MAX as u32 {
            return Err(InvalidWindow(bytes as i64));
        }
        Ok(Self(Some(bytes)))
    }

    /// The size, or `None` if the window is off.
    pub const fn bytes(self) -> Option<u32> {
        self.0
    }
}

impl Default for Window {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Reads Java's `producerWindowSize`, where -1 is [`Window::OFF`].
impl TryFrom<i32> for Window {
    type Error = InvalidWindow;

    fn try_from(size: i32) -> Result<Self, InvalidWindow> {
        match size {
            -1 => Ok(Self::OFF),
            _ => Self::new(size.try_into().map_err(|_| InvalidWindow(size.into()))?),
        }
    }
}

/// What a send does when there is too little credit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// It waits its turn. [`CreditManager`](super::CreditManager) has an example.
    #[default]
    Waiting,
    /// It goes ahead on a negative balance, and the caller stops sending between
    /// [`Event::Blocked`](super::Event::Blocked) and the event that ends the block. This suits
    /// bridges, which can pause their source but can't wait in the middle of a message.
    ///
    /// ```
    /// use artemis_core_codec::SimpleString;
    /// use artemis_core_codec::credit::{CreditManager, CreditSettings, Event, Mode};
    /// use std::time::Instant;
    ///
    /// let address = SimpleString::from("orders");
    /// let mut credits = CreditManager::new(CreditSettings::new().with_mode(Mode::Overdraft));
    /// let producer = credits.producer(&address)?;
    ///
    /// // More than the opening balance of one window, yet it succeeds.
    /// credits.try_acquire(&producer, 100_000, Instant::now())?;
    /// let request = Event::Request { address: address.clone(), credits: 100_000 };
    /// assert_eq!(credits.poll_event(), Some(request));
    /// assert_eq!(credits.poll_event(), Some(Event::Blocked(address.clone())));
    ///
    /// credits.handle_grant(&address, 100_000)?;
    /// assert_eq!(credits.poll_event(), Some(Event::Unblocked(address)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "ClientProducerFlowCallback")]
    Overdraft,
}

settings! {
    /// The settings of one session's credit manager.
    #[derive(Copy)]
    pub struct CreditSettings {
        /// The window of each address. The default is 64 KiB.
        window: Window = Window::DEFAULT,
        /// Lets each address's window tune itself, from `window` up to this many bytes. It grows
        /// while a fast sender's grants come promptly, and falls back when the sender slows down
        /// or the broker withholds or refuses credit. The default is 0: the window is fixed.
        max_window: u32 = 0,
        /// The default is [`Mode::Waiting`].
        mode: Mode = Mode::Waiting,
        /// How many idle addresses keep their balance. An address is idle when it has no producer, no
        /// waiting send and no request outstanding. The default is 1,000.
        max_idle: usize = 1_000,
    }
}
