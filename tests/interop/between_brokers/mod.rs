//! Real brokers talking to each other, and Java's client talking to them through our proxy.

mod links;
mod proxy;
mod tap;
