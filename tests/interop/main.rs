//! Tests against the real Artemis. Start them with `tests/interop/run`, which builds the Java side.

#[allow(dead_code)]
mod java;
