//! Our side of `benches/compare`. Each workload has a twin of the same name under `benches/java`,
//! except `scaling_*`, which show how our own cost grows, and `floor_*`, which show what bounds it.
//! `descriptions.tsv` says what each twin does, and where the two sides differ.

mod client;
mod credits;
mod granter;
mod messages;
mod packets;
mod strings;
mod zlib;

use std::time::{Duration, Instant};

use artemis_core_codec::{ChannelId, Version};
use criterion::Criterion;

const CHANNEL: ChannelId = ChannelId(10);
const VERSION: Version = Version::LATEST;

struct Suite(Criterion);

impl Suite {
    /// Times the closure that `setup` returns, each call of which does `operations` operations.
    fn add<R: FnMut()>(&mut self, name: &str, operations: usize, setup: impl Fn() -> R) {
        let mut run = None;
        self.0.bench_function(name, |bencher| {
            let run = run.get_or_insert_with(&setup);
            bencher.iter_custom(|wanted| {
                let calls = wanted.div_ceil(operations as u64);
                time(calls, run).mul_f64(wanted as f64 / (calls * operations as u64) as f64)
            });
        });
    }
}

#[inline(never)]
fn time(calls: u64, run: &mut impl FnMut()) -> Duration {
    let start = Instant::now();
    for _ in 0..calls {
        run();
    }
    start.elapsed()
}

/// `length` characters of `pattern`, repeated.
fn text(pattern: &str, length: usize) -> String {
    pattern.chars().cycle().take(length).collect()
}

fn ascii(length: usize) -> String {
    text("orders.eu-west.priority1", length)
}

/// The address numbered `index`, of 24 characters.
fn numbered_address(index: usize) -> String {
    format!("orders.eu-west.{index:09}")
}

/// `count` numbers below `bound`, the same as on the Java side.
fn shuffled(count: usize, bound: usize) -> impl Iterator<Item = usize> {
    let mut state = 1_u64;
    (0..count).map(move |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    })
}

fn main() {
    let criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(150))
        .measurement_time(Duration::from_millis(450))
        .sample_size(12)
        .nresamples(1001)
        .configure_from_args();
    let mut suite = Suite(criterion);
    credits::add(&mut suite);
    granter::add(&mut suite);
    strings::add(&mut suite);
    messages::add(&mut suite);
    client::add(&mut suite);
    zlib::add(&mut suite);
    packets::add(&mut suite);
}
