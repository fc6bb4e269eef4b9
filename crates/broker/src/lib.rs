//! Message cursors, and a small broker to embed, for Apache Artemis's core protocol.
