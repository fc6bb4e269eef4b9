//! Apache Artemis's core protocol, without I/O.
