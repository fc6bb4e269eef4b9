//! The jobs. Each changes one or two things about the first: 1 KiB, one producer, one consumer.

use artemis_core_broker::cursor::CursorKind;

#[derive(Clone, Copy)]
pub struct Row {
    pub size: usize,
    pub durable: bool,
    pub tls: bool,
    pub cursor: CursorKind,
    /// The client's worker threads. With none, it runs on the main thread.
    pub workers: usize,
    pub connections: usize,
    pub addresses: usize,
    /// They share 256 sends in flight, but have at least one each.
    pub senders: usize,
    pub consumers: usize,
    pub pattern: Pattern,
    pub selectors: Selectors,
    /// How many messages that no consumer wants are at the head of the queue.
    pub unwanted: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    /// The consumers take the messages as they come.
    Queue,
    /// The consumers come once 50,000 messages wait, which is four times what fits in memory.
    Backlog,
    /// Each consumer gets every message.
    Topic,
    /// Each sender awaits a consumer's reply before it goes on.
    Requests,
}

/// What each consumer's selector matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selectors {
    Absent,
    All,
    /// Its own share of the messages.
    Few,
    /// Nothing, except that the last consumer's matches all.
    None,
}

/// The row for a count.
type Series = fn(usize) -> Row;

const BASE: Row = Row {
    size: 1 << 10,
    durable: false,
    tls: false,
    cursor: CursorKind::Store,
    workers: 0,
    connections: 1,
    addresses: 1,
    senders: 1,
    consumers: 1,
    pattern: Pattern::Queue,
    selectors: Selectors::Absent,
    unwanted: 0,
};

pub fn all() -> Vec<(String, Row)> {
    let mut rows = Vec::new();
    let mut add = |name: String, row| rows.push((name.to_lowercase(), row));
    for (name, row) in [
        ("size", BASE),
        ("size_durable", Row { durable: true, ..BASE }),
        ("size_tls", Row { tls: true, ..BASE }),
    ] {
        for size in [16, 1 << 10, 64 << 10, 1 << 20, 100_000_000] {
            add(format!("{name}/{size}"), Row { size, ..row });
        }
    }

    let series: [(&str, Series); 10] = [
        ("tasks", |n| Row { senders: n, ..BASE }),
        ("tasks_2_threads", |n| Row { senders: n, workers: 2, ..BASE }),
        ("addresses", |n| Row { addresses: n, senders: n, consumers: n, ..BASE }),
        ("addresses_durable", |n| Row {
            addresses: n,
            senders: n,
            consumers: n,
            durable: true,
            ..BASE
        }),
        ("consumers", |n| Row { consumers: n, ..BASE }),
        ("consumers_durable", |n| Row { consumers: n, durable: true, ..BASE }),
        ("subscribers", |n| Row { consumers: n, pattern: Pattern::Topic, ..BASE }),
        ("connections", |n| Row { connections: n, senders: n, consumers: n, ..BASE }),
        ("requesters", |n| Row { senders: n, consumers: n, pattern: Pattern::Requests, ..BASE }),
        ("backlog_consumers", |n| Row { consumers: n, pattern: Pattern::Backlog, ..BASE }),
    ];
    for (name, row) in series {
        for count in [1, 10, 100, 1_000] {
            add(format!("{name}/{count}"), row(count));
        }
    }

    for selectors in [Selectors::All, Selectors::Few, Selectors::None] {
        for consumers in [1, 10, 100] {
            let (name, row) =
                (format!("select_{selectors:?}"), Row { selectors, consumers, ..BASE });
            add(format!("{name}/{consumers}"), row);
            add(format!("{name}_behind_50000/{consumers}"), Row { unwanted: 50_000, ..row });
            add(format!("{name}_backlog/{consumers}"), Row { pattern: Pattern::Backlog, ..row });
        }
    }

    for cursor in [CursorKind::Memory, CursorKind::File, CursorKind::Store] {
        for (kind, durable) in [("", false), ("_durable", true)] {
            let (name, row) = (format!("cursor_{cursor:?}{kind}"), Row { cursor, durable, ..BASE });
            add(format!("{name}/keeps_up"), row);
            add(format!("{name}/backlog"), Row { pattern: Pattern::Backlog, ..row });
        }
    }
    rows.sort_by_cached_key(|(name, _)| name.split('/').next().map(str::to_owned));
    rows
}
