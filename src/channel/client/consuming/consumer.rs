//! One consumer, and what has been delivered ahead to it.

use core::mem;
use std::boxed::Box;

use super::{
    acknowledgements::Acknowledgements,
    inbox::{Inbox, Kind, News},
    window::Window,
};
use crate::{
    Frame, Packet, SimpleString,
    channel::client::{
        Consumer, ConsumerSettings, Event, link::Link, requests::Purpose, session::Context,
        settings::DEFAULT_CONSUMER_WINDOW,
    },
    packet::{CreateConsumer, Expire, FlowToken, ForceDelivery, NewQueue, QueueInfo},
    types::{ConsumerId, MessageId},
};

/// ```text
///   Planned ──▶ Opening ──▶ Open ──▶ Closing
///                  ▲          │
///                  └──────────┘ the connection is lost
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its request waits behind other calls.
    Planned,
    Opening,
    Open,
    Closing,
}

/// What the chunks that come next are part of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Nothing,
    Large,
    Expired(MessageId),
}

pub(super) struct ConsumerState {
    pub(super) state: State,
    request: CreateConsumer,
    window_setting: u32,
    window: Window,
    /// How to make its queue again, and whether that is needed even on the same node.
    queue: Option<(Box<Packet>, bool)>,
    opened: bool,
    inbox: Inbox,
    reading: Reading,
    voided: bool,
    /// A forced delivery whose marker has yet to come.
    pub(super) forced: Option<i64>,
    pub(super) acknowledgements: Acknowledgements,
    pub(super) paused: bool,
    /// Whether the caller has found nothing, and is to be told when there is something.
    pub(super) polled: bool,
}

impl ConsumerState {
    pub(super) fn new(id: ConsumerId, queue: SimpleString, settings: ConsumerSettings) -> Self {
        Self {
            state: State::Planned,
            request: CreateConsumer::new(id, queue)
                .with_filter(settings.filter)
                .with_browse_only(settings.browse_only)
                .with_priority(settings.priority),
            window_setting: settings.window,
            window: Window::new(0),
            queue: None,
            opened: false,
            inbox: Inbox::default(),
            reading: Reading::Nothing,
            voided: false,
            forced: None,
            acknowledgements: Acknowledgements::new(id, settings.ack_mode),
            paused: settings.paused,
            polled: false,
        }
    }

    pub(super) fn request(&self) -> &CreateConsumer {
        &self.request
    }

    #[inline]
    pub(super) fn is_browser(&self) -> bool {
        self.request.browse_only
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.voided || !self.inbox.is_empty()
    }

    #[inline]
    pub(super) fn handle(&self, cx: &Context) -> Consumer {
        Consumer(cx.requests.session(), self.request.consumer_id)
    }

    /// Asks the broker for the consumer, after its queue if that may have gone.
    pub(super) fn open(&mut self, cx: &mut Context, elsewhere: bool) {
        if let Some((queue, fleeting)) = &self.queue
            && (*fleeting || elsewhere)
            && let Ok(queue) = cx.fit(Packet::clone(queue))
        {
            cx.requests.ask(cx.link, &queue, Purpose::Optional);
        }
        self.state = State::Opening;
        cx.requests.ask(cx.link, &self.request, Purpose::OpenConsumer(self.request.consumer_id));
    }

    pub(super) fn plan_again(&mut self) -> bool {
        if !self.opened {
            self.state = State::Planned;
        }
        !self.opened
    }

    /// `shared` is the request that made its queue, if that goes with its last consumer.
    pub(super) fn handle_opened(
        &mut self,
        cx: &mut Context,
        queue: &QueueInfo,
        shared: Option<Packet>,
    ) {
        if self.state != State::Opening {
            return;
        }
        let announced = queue.default_consumer_window_size.and_then(|size| size.try_into().ok());
        let announced = announced.filter(|_| self.window_setting == DEFAULT_CONSUMER_WINDOW);
        let wanted = self.window.wanted;
        (self.state, self.window) =
            (State::Open, Window::new(announced.unwrap_or(self.window_setting)));
        self.window.wanted = wanted;
        if !mem::replace(&mut self.opened, true) {
            let fleeting = !queue.durable || queue.auto_created;
            self.queue = shared.or_else(|| request_for(queue)).map(|it| (Box::new(it), fleeting));
            cx.link.emit(Event::ConsumerOpened(self.handle(cx)));
        }
        self.top_up(cx);
        if let Some(sequence) = self.forced {
            cx.requests.tell(cx.link, &ForceDelivery::new(self.request.consumer_id, sequence));
        }
    }

    /// With a window of 0, asks for one message.
    pub(super) fn want(&mut self, cx: &mut Context) {
        self.window.wanted = true;
        self.top_up(cx);
    }

    /// Sends the flow tokens that are due.
    #[inline]
    pub(super) fn top_up(&mut self, cx: &mut Context) {
        if self.state != State::Open {
            return;
        }
        self.window.wanted |= !self.paused && self.acknowledgements.is_empty();
        if self.window.due().is_some() {
            self.send_tokens(cx);
        }
    }

    #[cold]
    fn send_tokens(&mut self, cx: &mut Context) {
        while let Some(credits) = self.window.take_due() {
            cx.requests.tell(cx.link, &FlowToken::new(self.request.consumer_id, credits));
        }
    }

    /// False if the broker has gone more than a frame past the window.
    #[inline]
    pub(super) fn handle_frame(
        &mut self,
        link: &mut Link,
        kind: Kind,
        frame: Frame<&[u8]>,
    ) -> bool {
        self.inbox.push(link, kind, frame);
        let max_frame = link.settings.max_frame_size;
        self.inbox.bytes() <= self.window.size().saturating_add(max_frame.saturating_mul(2))
    }

    /// For a delivery that a rollback has voided on its way.
    pub(super) fn drop_frame(&mut self, cost: usize) {
        self.window.release(cost);
    }

    /// The next thing for the application, whose credit goes back to the broker.
    #[inline]
    pub(super) fn take(&mut self, cx: &mut Context) -> Option<News> {
        if mem::take(&mut self.voided) {
            return Some(News::Voided);
        }
        loop {
            let news = self.admit_first(cx)?;
            if let (Some(frame), Some(_)) = (self.inbox.pop(), news) {
                cx.link.buffers.lend(frame);
            }
            self.top_up(cx);
            if news.is_some() {
                return news;
            }
        }
    }

    /// What the first arrival means for the application, which never sees an expired message.
    #[inline]
    fn admit_first(&mut self, cx: &mut Context) -> Option<Option<News>> {
        let first = self.inbox.first()?;
        let version = first.version;
        self.window.release(first.cost());
        Some(match first.kind {
            Kind::Message(it) if it.has_expired(cx.link) => {
                self.expire(cx, it.id);
                None
            }
            Kind::Message(it) => {
                self.hand_out(it.id, Reading::Nothing);
                Some(News::Message(version))
            }
            Kind::LargeMessage(it) if it.has_expired(cx.link) => {
                self.reading = Reading::Expired(it.id);
                None
            }
            Kind::LargeMessage(it) => {
                self.hand_out(it.id, Reading::Large);
                Some(News::LargeMessage(version))
            }
            Kind::Chunk { continues } => {
                self.admit_chunk(cx, continues).then_some(News::Chunk(version))
            }
            Kind::Marker { sequence } => Some(News::Marker(sequence)),
        })
    }

    fn admit_chunk(&mut self, cx: &mut Context, continues: bool) -> bool {
        let reading = self.reading;
        match reading {
            Reading::Large => self.window.wanted = continues,
            Reading::Expired(message) if !continues => self.expire(cx, message),
            Reading::Expired(_) | Reading::Nothing => {}
        }
        if !continues {
            self.reading = Reading::Nothing;
        }
        reading == Reading::Large
    }

    #[inline]
    fn hand_out(&mut self, message: MessageId, reading: Reading) {
        self.reading = reading;
        self.window.wanted = reading == Reading::Large;
        if !self.is_browser() {
            self.acknowledgements.handle_taken(message);
        }
    }

    fn expire(&self, cx: &mut Context, message: MessageId) {
        if !self.is_browser() {
            cx.requests.tell(cx.link, &Expire::new(self.request.consumer_id, message));
        }
    }

    /// Whether the broker has yet to finish a large message.
    pub(super) fn awaits_chunks(&self) -> bool {
        match self.inbox.last_delivery() {
            Some(Kind::Chunk { continues }) => continues,
            Some(kind) => matches!(kind, Kind::LargeMessage(_)),
            None => self.reading != Reading::Nothing,
        }
    }

    /// Drops all that the broker is about to take back, or has. Markers still stand.
    pub(super) fn void(&mut self, cx: &mut Context) {
        let mid_message = mem::replace(&mut self.reading, Reading::Nothing) == Reading::Large;
        self.voided |=
            mid_message || !self.acknowledgements.is_empty() || self.is_browser() && self.opened;
        self.acknowledgements.clear(cx);
        self.window.release(self.inbox.void());
    }
}

/// A temporary queue is restored by the client that made it.
fn request_for(queue: &QueueInfo) -> Option<Packet> {
    let (address, name) =
        (queue.address.clone()?, queue.name.clone().filter(|_| !queue.temporary)?);
    let bare = address.bare_address().detach();
    let mut request = NewQueue::new(bare, name).with_filter(queue.filter.clone());
    request.durable = queue.durable;
    request.auto_created = queue.auto_created;
    request.routing_type = queue.routing_type;
    request.max_consumers = queue.max_consumers;
    request.purge_on_no_consumers = queue.purge_on_no_consumers;
    request.exclusive = queue.exclusive;
    Some(request.into())
}
