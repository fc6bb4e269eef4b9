//! What the declarations of packets and values need to derive their proptest strategies.

use proptest::{option, prelude::*};

use crate::Version;

/// How many tail groups a packet keeps.
pub(crate) fn tail_cut() -> BoxedStrategy<u8> {
    prop_oneof![Just(u8::MAX), 0..2_u8, 0..8_u8].boxed()
}

/// Nests values in pairs, since proptest's tuples stop at twelve.
macro_rules! pairs {
    ($last:tt) => { $last };
    ($first:tt $($more:tt)+) => { ($first, pairs!($($more)+)) };
}

pub(crate) use pairs;

/// The strategy for a field of this type.
pub(crate) trait Generate: Sized + core::fmt::Debug + 'static {
    fn strategy(version: Version) -> BoxedStrategy<Self>;
}

impl<T: Generate> Generate for Option<T> {
    fn strategy(version: Version) -> BoxedStrategy<Self> {
        option::weighted(0.7, T::strategy(version)).boxed()
    }
}
