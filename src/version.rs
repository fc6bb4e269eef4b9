use core::fmt;

/// A protocol version, as peers announce it in their handshake.
///
/// The layouts in force on a connection are those of the lower of the two peers' versions. There is
/// no default, because a wrong version misreads a message without any error. Where the version is
/// not known yet, pass `None`: packets that need one then fail rather than guess.
///
/// | Version | Artemis | What changed for clients |
/// |---|---|---|
/// | 122 to 128 | 1.x and HornetQ | Newer replies and disconnect notices |
/// | 129 | 2.0 | The message layout; addresses and routing types |
/// | 130 | 2.7 | Correlation ids; consumer priority |
/// | 131 | 2.18 | Client ids; redirects |
/// | 132 | 2.21 | A correlation id on commit |
/// | 134 | 2.28 | Producer ids |
/// | 135 | 2.29 | Routing types in the binding reply |
/// | 133, 136 | 2.24, 2.37 | Nothing |
///
/// Between brokers, 131 added a journal operation and 133 widened page numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Version(pub i32);

impl Version {
    /// The oldest version that this crate speaks.
    pub const OLDEST: Self = Self(122);
    /// The newest version that this crate speaks.
    pub const LATEST: Self = Self(136);

    /// Addresses, routing types and today's message layout.
    pub(crate) const ROUTING_TYPES: Self = Self(129);
    /// Sends carry an id that their replies repeat.
    pub(crate) const CORRELATION_IDS: Self = Self(130);
    /// Commits do too.
    pub(crate) const COMMIT_IDS: Self = Self(132);
    /// A bridge's duplicate id is looked up and remembered in one step.
    #[cfg(feature = "std")]
    pub(crate) const ATOMIC_BRIDGE_IDS: Self = Self(132);
    /// The last whose news of the cluster doesn't give the broker's version.
    pub(crate) const LAST_WITH_BARE_TOPOLOGY: Self = Self(130);
    /// Page numbers take eight bytes, and a paged message names its address.
    #[cfg(feature = "proptest")]
    pub(crate) const LONG_PAGE_NUMBERS: Self = Self(133);
    /// Producers are announced, and sends name theirs.
    pub(crate) const PRODUCER_IDS: Self = Self(134);
    /// A broker says which routing types an address has.
    #[cfg(feature = "std")]
    pub(crate) const ADDRESS_ROUTING_TYPES: Self = Self(135);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
