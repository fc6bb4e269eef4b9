//! An async client for Apache Artemis, on its core protocol.
