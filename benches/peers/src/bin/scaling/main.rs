//! Times our client with our broker as one thing about the job grows. Needs Linux.
//!
//! ```text
//! cargo run --release --manifest-path benches/peers/Cargo.toml --target-dir target/peers --bin scaling [PREFIX...]
//! ```
//!
//! Each row is a process of its own, which sends for half a second and receives and acknowledges it
//! all. The columns of `target/scaling.tsv` are:
//!
//! | Column | Meaning |
//! |---|---|
//! | `per_second` | Deliveries a second |
//! | `client_ns`, `broker_ns` | CPU time for a delivery, with its share of the sends |
//! | `setup_ms` | CPU time of both to open and close the connections, producers and consumers |
//! | `peak_mb` | The most memory that both had together, the body to send included |

mod front;
mod rows;
mod traffic;

use std::{
    env, fs,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use artemis_core_broker::{
    AddressSettings, Settings,
    cursor::{CursorKind, Limits},
};
use nix::time::ClockId;
use tokio::runtime::Builder;

use self::{rows::Row, traffic::Traffic};

const TARGET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target");

fn main() -> Result<()> {
    let (rows, arguments) = (rows::all(), Vec::from_iter(env::args().skip(1)));
    if let [flag, name] = &arguments[..]
        && flag == "--row"
    {
        let (_, row) = rows.iter().find(|row| row.0 == *name).context("no such row")?;
        return measure(name, *row);
    }
    let mut table = String::from("row\tper_second\tclient_ns\tbroker_ns\tsetup_ms\tpeak_mb\n");
    print!("{table}");
    for (name, _) in rows {
        if arguments.is_empty() || arguments.iter().any(|prefix| name.starts_with(prefix)) {
            let mut command = Command::new(env::current_exe()?);
            let output = command.args(["--row", &name]).stderr(Stdio::inherit()).output()?;
            ensure!(output.status.success(), "{name} has failed");
            let line = String::from_utf8(output.stdout)?;
            print!("{line}");
            table += &line;
        }
    }
    Ok(fs::write(format!("{TARGET}/scaling.tsv"), table)?)
}

fn measure(name: &str, row: Row) -> Result<()> {
    let folder = tempfile::tempdir_in(TARGET)?;
    let mut limits = Limits::default();
    limits.cursor = row.cursor;
    let mut settings = Settings::persistent(folder.path()).with_limits(limits);
    if row.cursor == CursorKind::Memory {
        // It can't page, so at the default limit it would block a backlog's producer.
        settings = settings.with_address_defaults(AddressSettings::new());
    }
    let broker = settings.start()?;
    let settings =
        if row.tls { front::start(broker.local_addr())? } else { broker.url().parse()? };

    let runtime = match row.workers {
        0 => Builder::new_current_thread().enable_all().build()?,
        count => Builder::new_multi_thread().worker_threads(count).enable_all().build()?,
    };
    runtime.block_on(async {
        let start = Clocks::read()?;
        let mut traffic = Traffic::open(row, settings).await?;
        let opened = Clocks::read()?;
        traffic.send_unwanted().await?;
        let before = Clocks::read()?;
        let deliveries = traffic.run().await? as f64;
        let after = Clocks::read()?;
        traffic.close().await?;
        let closed = Clocks::read()?;

        let rate = deliveries / (after.wall - before.wall).as_secs_f64();
        let [client, broker] = [after.client - before.client, after.broker - before.broker]
            .map(|time| time.as_nanos() as f64 / deliveries);
        let setup = (opened.both() - start.both() + closed.both() - after.both()).as_millis();
        println!("{name}\t{rate:.1}\t{client:.0}\t{broker:.0}\t{setup}\t{}", peak_kib()? >> 10);
        Ok(())
    })
}

struct Clocks {
    wall: Instant,
    client: Duration,
    broker: Duration,
}

impl Clocks {
    fn both(&self) -> Duration {
        self.client + self.broker
    }

    fn read() -> Result<Self> {
        let (broker, front) = (thread_time("broker")?, thread_time(front::THREAD)?);
        let all = Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?);
        Ok(Self { wall: Instant::now(), client: all - broker - front, broker })
    }
}

fn thread_time(name: &str) -> Result<Duration> {
    for thread in fs::read_dir("/proc/self/task")? {
        let folder = thread?.path();
        let read = |file| fs::read_to_string(folder.join(file));
        if read("comm")?.trim() == name {
            return Ok(Duration::from_nanos(first_number(&read("schedstat")?)?));
        }
    }
    Ok(Duration::ZERO)
}

fn peak_kib() -> Result<u64> {
    first_number(fs::read_to_string("/proc/self/status")?.split("VmHWM:").last().unwrap_or(""))
}

fn first_number(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().context("no number")?.parse()?)
}
