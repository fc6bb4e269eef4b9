//! Producer flow control for both ends of a connection, as state machines without I/O.
//!
//! A producer pays for each send in advance, with credit that it has asked the broker for. A broker
//! that is short of room slows one address down by withholding credit, and the rest of the
//! connection keeps flowing.
//!
//! - A client keeps a [`CreditManager`] for each session, and a connection's managers in
//!   [`Sessions`]. The `sync` module shares one between threads and tasks.
//! - A broker keeps one [`Granter`]. It grants a request, refuses it, or *parks* it: keeps it
//!   unanswered until there is room.
//!
//! The state machine in `channel::client` has its managers inside, and an `Event`, a `Producer` and a
//! `Reply` of its own. Of this module its users need only the settings and [`AcquireError`].
//!
//! Input goes in through `handle_*` methods and output comes out of `poll_*` methods. Neither
//! machine reads a clock: methods that need the time take it as an argument.

mod error;
mod granter;
mod manager;
mod sessions;

pub use error::{AcquireError, InvalidWindow, NegativeCredits, RequestError, UsageError};
pub use granter::{
    AddressSettings, AddressStatus, Admission, Cause, ConnectionGranter, ConnectionId, Decision,
    DiskPolicy, Granter, GranterSettings, Policy, Reply, SessionId, Usage,
};
pub use manager::{
    Acquire, CreditManager, CreditSettings, Event, Mode, Producer, Sizes, Snapshot, Ticket, Window,
};
pub use sessions::Sessions;
