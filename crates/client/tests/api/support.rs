use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
pub use std::time::Duration;

pub use artemis_core_broker::Broker;
pub use artemis_core_client::*;
use artemis_core_codec::credit::{AddressSettings, Policy};
pub use futures_util::FutureExt;
pub use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::{sync::Notify, task::AbortHandle};

pub const Q: Queue<&str> = Queue("q");

/// Only turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it hangs")
}

pub async fn connect() -> (Broker, Connection) {
    let broker = Broker::temporary().unwrap();
    let connection = Connection::open(broker.url()).await.unwrap();
    (broker, connection)
}

/// The address `full` holds `count` messages.
pub fn limited(policy: Policy, count: u64) -> Broker {
    let limits = AddressSettings::new().with_policy(policy).with_max_messages(Some(count));
    let kind = artemis_core_broker::cursor::CursorKind::Memory;
    artemis_core_broker::Settings::temporary().with_address("full", kind, limits).start().unwrap()
}

pub async fn fill(connection: &Connection, queue: &str, numbers: std::ops::Range<u32>) {
    let producer = connection.producer(Queue(queue)).await.unwrap();
    soon(producer.send_batch(numbers.map(|number| number.to_string()))).await.unwrap();
}

pub async fn take(consumer: &mut Consumer) -> Delivery {
    soon(consumer.next()).await.unwrap().unwrap()
}

pub fn number(message: &Message) -> u32 {
    message.text().unwrap().trim().parse().unwrap()
}

pub async fn browse(connection: &Connection, queue: &str) -> Vec<u32> {
    let browsing = ConsumerOptions::new().browsing();
    let mut browser = connection.consumer_with(Queue(queue), browsing).await.unwrap();
    let mut numbers = Vec::new();
    while let Some(delivery) = soon(browser.next()).await {
        numbers.push(number(&delivery.unwrap()));
    }
    numbers
}

/// Passes connections on, and cuts them on request or after so many bytes from the client.
pub struct Relay {
    pub url: String,
    pub budget: Arc<AtomicUsize>,
    deafness: Arc<Notify>,
    tasks: Arc<Mutex<Vec<AbortHandle>>>,
}

impl Relay {
    pub async fn to(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url =
            format!("tcp://{}?retryInterval=1&maxRetryInterval=1", listener.local_addr().unwrap());
        let (deafness, tasks) = Default::default();
        let relay = Self { url, budget: Arc::new(usize::MAX.into()), deafness, tasks };
        let (tasks, budget, deafness) =
            (relay.tasks.clone(), relay.budget.clone(), relay.deafness.clone());
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                let task =
                    tokio::spawn(pass(client, broker, budget.load(SeqCst), deafness.clone()));
                tasks.lock().unwrap().push(task.abort_handle());
            }
        });
        relay
    }

    pub fn cut(&self) {
        self.tasks.lock().unwrap().drain(..).for_each(|task| task.abort());
    }

    /// The connections of the moment pass on nothing more from the broker.
    pub fn deafen(&self) {
        self.deafness.notify_waiters();
    }

    /// Every connection from now on lasts for this many bytes.
    pub fn cut_every(&self, bytes: usize) {
        self.budget.store(bytes, SeqCst);
        self.cut();
    }
}

async fn pass(
    mut client: TcpStream,
    broker: SocketAddr,
    budget: usize,
    deafness: Arc<Notify>,
) -> std::io::Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    let ((from_client, mut to_client), (mut from_broker, mut to_broker)) =
        (client.split(), broker.split());
    let mut from_client = from_client.take(budget as u64);
    let replies = async {
        tokio::select! {
            biased;
            () = deafness.notified() => std::future::pending().await,
            _ = tokio::io::copy(&mut from_broker, &mut to_client) => {}
        }
    };
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_broker) => to_broker.shutdown().await,
        () = replies => Ok(()),
    }
}
