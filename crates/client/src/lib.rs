#![doc = include_str!("../README.md")]

mod connection;
mod destination;
mod dial;
mod engine;
mod error;
mod management;
mod message;
mod receiving;
mod request;
mod sending;
mod settings;
mod status;
mod temporary;
mod transaction;

pub use artemis_core_codec::{
    channel::client::{ConnectionError, Endpoint, Rejection},
    credit::{AcquireError, Window},
    message::{Body, Properties, PropertiesBuilder, PropertyValue, StreamBuilder, Value},
    packet::QueueInfo,
    types::{ExceptionCode, Xid},
};
pub use connection::Connection;
pub use destination::{Destination, Queue, Topic};
pub use dial::DialError;
pub use error::{Error, Result};
pub use message::Message;
pub use receiving::{BodyReader, Consumer, ConsumerOptions, Delivery};
pub use sending::{Producer, Sending};
pub use settings::{Settings, SettingsError};
pub use status::{Status, StatusStream};
pub use temporary::Temporary;
pub use transaction::{Transaction, XaResource};
