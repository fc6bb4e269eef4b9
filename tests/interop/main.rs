//! Tests against the real Artemis. Start them with `tests/interop/run`, which builds the Java side.

mod between_brokers;
mod credit_manager;
mod example_client;
mod inspector;
mod java_client;
#[path = "../java_view/mod.rs"]
mod java_view;
mod mutation;
mod oracle;
mod our_client;
#[path = "../programs/mod.rs"]
mod programs;
mod releases;
