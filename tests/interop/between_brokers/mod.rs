//! Real clusters, replicated pairs and federation links, and the proxy in front of them.
