//! Runs the rounds of `benches/end-to-end`, which says how to use it.

mod brokers;
mod process;

use std::{
    env, fs,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use brokers::{Broker, RING};
use process::Process;

const CLIENTS: [&str; 4] = ["ours", "ramqp", "fe2o3-amqp", "java"];
const BROKERS: [&str; 2] = ["ours", "artemis"];
/// A round that gives no result is repeated, with a new process, this many times.
const RETRIES: u32 = 3;
/// The messages in a backlog, for each millisecond of a round. They must fit in Artemis's memory.
const BACKLOG_PER_MS: u64 = 130;
const MAX_BACKLOG: u64 = 200_000;

struct Workload {
    name: &'static str,
    /// The subjects' word for it.
    action: &'static str,
    durable: bool,
    description: &'static str,
}

#[rustfmt::skip]
const WORKLOADS: [Workload; 7] = [
    Workload { name: "send", action: "send", durable: false,
        description: "Non-durable sends, 256 in flight, each with its outcome" },
    Workload { name: "send_batch", action: "send_batch", durable: false,
        description: "The same through our batch call; each peer in its fastest way that learns every outcome" },
    Workload { name: "send_durable", action: "send", durable: true,
        description: "Durable sends, 256 in flight, each with its outcome" },
    Workload { name: "receive", action: "receive", durable: false,
        description: "Drain a backlog, reading and acknowledging each message" },
    Workload { name: "round_trip", action: "send_one", durable: false,
        description: "One send at a time" },
    Workload { name: "broker_transient", action: "pipe", durable: false,
        description: "Our client, producer to consumer; the CPU is the broker's" },
    Workload { name: "broker_durable", action: "pipe", durable: true,
        description: "The same, durable, with both brokers syncing to disk" },
];

impl Workload {
    fn measures_brokers(&self) -> bool {
        self.action == "pipe"
    }

    fn subjects(&self) -> Vec<&'static str> {
        let all = if self.measures_brokers() { &BROKERS[..] } else { &CLIENTS };
        let chosen = env::var("SUBJECTS").ok();
        let is_chosen = |name: &&str| chosen.as_ref().is_none_or(|chosen| chosen.contains(name));
        all.iter().copied().filter(is_chosen).collect()
    }

    /// Each subject has its own, so that the broker never converts a message.
    fn queue(&self, subject: &str) -> String {
        let kind = if self.action.starts_with("send") { RING } else { "queue" };
        format!("{kind}.{}.{subject}", self.name)
    }
}

struct Plan {
    warm_up: u64,
    rounds: u64,
    round_ms: u64,
}

/// One subject of one workload.
struct Cell<'a> {
    workload: &'a Workload,
    subject: &'static str,
    broker: &'a Broker,
    client: Option<Process>,
    rates: Vec<f64>,
    cpu_ns: Vec<f64>,
}

impl Cell<'_> {
    fn measure(&mut self, plan: &Plan) -> Result<()> {
        for _ in 0..=RETRIES {
            match self.try_round(plan) {
                Ok((rate, cpu_ns)) => {
                    self.rates.push(rate);
                    self.cpu_ns.push(cpu_ns);
                    return Ok(());
                }
                Err(error) => eprintln!("{}, {}: {error:#}", self.workload.name, self.subject),
            }
        }
        bail!("{} keeps failing", self.subject)
    }

    fn try_round(&mut self, plan: &Plan) -> Result<(f64, f64)> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.start_client(plan)?,
        };
        let figures = self.round(&mut client, plan)?;
        self.client = Some(client);
        Ok(figures)
    }

    fn start_client(&self, plan: &Plan) -> Result<Process> {
        let mut command = match self.subject {
            "java" => java()?,
            "artemis" => Command::new(env::current_exe()?.with_file_name("ours")),
            name => Command::new(env::current_exe()?.with_file_name(name)),
        };
        let mut client = Process::start(command.arg(self.broker.port.to_string()))?;
        client.read(Duration::from_secs(60))?;
        for _ in 0..plan.warm_up {
            self.round(&mut client, plan)?;
        }
        Ok(client)
    }

    fn round(&self, client: &mut Process, plan: &Plan) -> Result<(f64, f64)> {
        let Workload { action, durable, .. } = *self.workload;
        let queue = self.workload.queue(self.subject);
        let patience = Duration::from_millis(30_000 + 10 * plan.round_ms);
        let ask = |client: &mut Process, action: &str, messages: u64, time: u128| -> Result<f64> {
            client.write(&format!("{action} {queue} {durable} {messages} {time}"))?;
            Ok(client.read(patience)?.parse()?)
        };
        let mut messages = u32::MAX.into();
        if action == "receive" {
            messages = MAX_BACKLOG.min(BACKLOG_PER_MS * plan.round_ms);
            ask(client, "send", messages, patience.as_millis())?;
        }

        let cpu_time = |client: &Process| match self.workload.measures_brokers() {
            true => self.broker.process.cpu_time(),
            false => client.cpu_time(),
        };
        let (cpu_before, start) = (cpu_time(client)?, Instant::now());
        let moved = ask(client, action, messages, plan.round_ms.into())?;
        let (elapsed, cpu) = (start.elapsed(), cpu_time(client)? - cpu_before);
        Ok((moved / elapsed.as_secs_f64(), cpu.as_nanos() as f64 / moved))
    }
}

fn java() -> Result<Command> {
    let jars = fs::read_to_string("benches/java/target/classpath")?;
    let mut command = Command::new("java");
    command.env("CLASSPATH", format!("benches/java/target/classes:{jars}"));
    command.args(["-Dio.netty.leakDetection.level=disabled", "bench.EndToEnd"]);
    Ok(command)
}

fn setting(name: &str, default: u64) -> Result<u64> {
    let value = env::var(name).map_or(Ok(default), |text| text.parse());
    value.with_context(|| format!("{name} must be a whole number"))
}

fn chosen_workloads() -> Result<Vec<&'static Workload>> {
    let known = WORKLOADS.each_ref().map(|workload| workload.name).join(" ");
    let find = |name: String| {
        let workload = WORKLOADS.iter().find(|workload| workload.name == name);
        workload.with_context(|| format!("no workload is called {name}; there are: {known}"))
    };
    let named = env::args().skip(1).map(find).collect::<Result<Vec<_>>>()?;
    Ok(if named.is_empty() { WORKLOADS.iter().collect() } else { named })
}

fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints the workload's figures, and gives its lines of the table.
fn report(workload: &Workload, cells: &[Cell]) -> String {
    println!("\n{}: {}", workload.name, workload.description);
    let mut lines = String::new();
    let (mut ours, mut best) = (None, None);
    for Cell { subject, rates, cpu_ns, .. } in cells {
        let (rate, cpu) = (median(rates), median(cpu_ns));
        println!("  {subject:<12}{rate:>9.0} a second{cpu:>9.0} ns of CPU");
        lines += &format!("{}\t{subject}\t{rate:.0}\t{cpu:.0}\n", workload.name);
        let figures = if *subject == "ours" { &mut ours } else { &mut best };
        let (best_rate, best_cpu) = figures.unwrap_or((rate, cpu));
        *figures = Some((rate.max(best_rate), cpu.min(best_cpu)));
    }
    if let (Some(ours), Some(best)) = (ours, best) {
        let (rate, cpu) = (ours.0 / best.0, best.1 / ours.1);
        println!("  ours against the best of the others: rate {rate:.2}, CPU {cpu:.2}");
    }
    lines
}

fn main() -> Result<()> {
    let plan = Plan {
        warm_up: setting("WARM_UP", 3)?,
        rounds: setting("ROUNDS", 9)?.max(1),
        round_ms: setting("ROUND_MS", 1500)?.max(1),
    };
    let workloads = chosen_workloads()?;
    let queues =
        WORKLOADS.iter().flat_map(|it| it.subjects().into_iter().map(|name| it.queue(name)));
    let artemis = Broker::artemis(&Vec::from_iter(queues))?;

    let mut table = String::from("workload\tsubject\tper_second\tcpu_ns\n");
    for workload in workloads {
        let ours = workload.measures_brokers().then(Broker::ours).transpose()?;
        let cell = |subject| {
            let broker = ours.as_ref().filter(|_| subject == "ours").unwrap_or(&artemis);
            Cell { workload, subject, broker, client: None, rates: Vec::new(), cpu_ns: Vec::new() }
        };
        let mut cells = Vec::from_iter(workload.subjects().into_iter().map(cell));
        for round in 0..plan.rounds as usize {
            // Each round starts with another subject, so that none always follows the same one.
            for turn in round..round + cells.len() {
                let index = turn % cells.len();
                cells[index].measure(&plan)?;
            }
        }
        table += &report(workload, &cells);
        fs::write("target/end-to-end.tsv", &table)?;
    }
    Ok(())
}
