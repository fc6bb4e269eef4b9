//! The inspector judges captures of real Java clients and brokers.
