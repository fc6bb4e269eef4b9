//! Producers.

mod future;
mod lane;
mod upload;

use std::{fmt, sync::Arc, time::Duration};

use artemis_core_codec::channel::client::{SendMode, Transactions};
pub use future::Sending;
pub(crate) use lane::Lane;
use tokio::{io::AsyncRead, sync::OnceCell};

use self::upload::Upload;
use crate::{
    Destination, Error, Message, Result,
    engine::{Batch, Session, Work},
};

/// Sends to one destination. Clones share its order and its credit, and can go to other tasks.
#[derive(Clone)]
pub struct Producer {
    lane: Arc<Lane>,
    shared: Arc<Shared>,
    deadline: Option<Duration>,
}

struct Shared {
    destination: Destination,
    /// Batches have a transacted session of their own, from the first one on. Those that overlap
    /// get a second, so that the broker has work while the other waits for a commit.
    batches: [OnceCell<Arc<Lane>>; 2],
}

impl Shared {
    /// Each batch under way holds its lane.
    fn least_busy(&self) -> &OnceCell<Arc<Lane>> {
        let holders = |cell: &OnceCell<_>| cell.get().map_or(1, Arc::strong_count);
        let [first, second] = &self.batches;
        if holders(second) < holders(first) { second } else { first }
    }
}

impl Producer {
    pub(crate) async fn open(session: Arc<Session>, destination: Destination) -> Result<Self> {
        let lane = Lane::open(session, &destination, SendMode::Pipeline)?;
        lane.session.check(&destination).await?;
        Ok(Self {
            lane,
            shared: Arc::new(Shared { destination, batches: Default::default() }),
            deadline: None,
        })
    }

    /// Where it sends.
    pub fn destination(&self) -> &Destination {
        &self.shared.destination
    }

    /// The same producer, with a limit on how long a send may wait for credit or for a connection.
    /// A message that has been written by then still gets its outcome. The default is no limit.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self }
    }

    /// Sends a message. `Ok` means that a queue has it, and has stored it if it is durable.
    ///
    /// The send begins at this call, so messages go in the order of the calls, and you can have
    /// many in flight before you await the first. While the address is full, the future waits.
    #[inline]
    pub fn send(&self, message: impl Into<Message>) -> Sending {
        self.lane.clone().send(message.into(), self.deadline)
    }

    /// Sends all of the messages or none, with one reply for the lot. This is the fastest way.
    ///
    /// Its messages keep their order, but it has none among the sends and batches that overlap it.
    /// If the connection is lost just as the batch commits, its outcome is [in doubt](Error::InDoubt).
    pub async fn send_batch(&self, messages: impl IntoIterator<Item: Into<Message>>) -> Result {
        let messages: Vec<_> =
            messages.into_iter().map(|it| self.lane.compress(it.into())).collect();
        if self.lane.session.is_transacted() {
            let sends: Vec<_> = messages
                .into_iter()
                .map(|it| self.lane.clone().push(Work::One(it), self.deadline))
                .collect();
            for send in sends {
                send.await?;
            }
            return Ok(());
        }
        let open = || async {
            let session = self.lane.session.sibling(Transactions::Local).await?;
            Lane::open(session, self.destination(), SendMode::FireAndForget)
        };
        let lane: &Arc<Lane> =
            self.shared.least_busy().get_or_try_init::<Error, _, _>(open).await?;
        lane.clone().push(Work::Batch(Batch::new(messages)), self.deadline).await
    }

    /// Sends a bytes message with the headers and properties of `head` and a body of any size, in
    /// constant memory.
    ///
    /// After a lost connection, a durable body of up to 8 MiB is sent again. A larger one fails.
    pub async fn send_reader(&self, head: Message, body: impl AsyncRead + Unpin) -> Result {
        if !head.bytes()?.is_empty() {
            return Err(Error::Invalid("the head of a streamed message must have no body".into()));
        }
        // A session writes one large message at a time, and this one may be slow to come.
        let session = match self.lane.session.is_transacted() {
            true => self.lane.session.clone(),
            false => self.lane.session.sibling(Transactions::None).await?,
        };
        let lane = Lane::open(session, self.destination(), SendMode::Pipeline)?;
        Upload { lane, max_wait: self.deadline }
            .run(&head, self.destination().message_routing(), body)
            .await
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Producer").field(self.destination()).finish()
    }
}
