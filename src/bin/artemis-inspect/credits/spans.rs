//! Stretches of time, in bounded memory.

use crate::read::Time;

/// More than a timeline can tell apart.
const MAX_SPANS: usize = 16;

/// In order and apart. Beyond [`MAX_SPANS`], the two that are closest are joined.
#[derive(Clone, Default)]
pub struct Spans(Vec<[Time; 2]>);

impl Spans {
    pub fn add(&mut self, start: Time, end: Time) {
        if let Some([_, last_end]) = self.0.last_mut().filter(|[_, last_end]| start <= *last_end) {
            *last_end = end.max(*last_end);
            return;
        }
        if self.0.len() == MAX_SPANS {
            let distance = |&at: &usize| self.0[at][0] - self.0[at - 1][1];
            let closest = (1..MAX_SPANS).min_by_key(distance).unwrap_or(1);
            self.0[closest - 1][1] = self.0.remove(closest)[1];
        }
        self.0.push([start, end]);
    }

    pub fn as_slice(&self) -> &[[Time; 2]] {
        &self.0
    }
}
