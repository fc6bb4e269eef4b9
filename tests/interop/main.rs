//! Tests against the real Artemis. Start them with `tests/interop/run`, which builds the Java side.

mod java;
#[path = "../java_view/mod.rs"]
mod java_view;
mod mutation;
mod oracle;
