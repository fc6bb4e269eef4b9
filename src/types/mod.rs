//! The values that packets are made of.

mod connector;
mod exception_code;
mod handshake;
mod ids;
mod java_string;
mod list;
mod opaque;
mod routing;
mod simple_string;
mod text;
mod utf16;
mod xid;

pub use connector::{Connector, Parameter, ParameterValue, Parameters};
pub use exception_code::ExceptionCode;
pub use handshake::Handshake;
pub use ids::{ChannelId, ConsumerId, CorrelationId, MessageId, ProducerId, UserId};
pub use java_string::JavaString;
pub use list::Names;
pub use opaque::{Payload, Secret, Trailing};
pub use routing::{DisconnectReason, RoutingType, RoutingTypes};
pub use simple_string::{SimpleString, Text};
pub use xid::{Xid, Xids};
