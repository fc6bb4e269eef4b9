//! The task that moves a connection's bytes, keeps its time, and dials again when it is lost.

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Instant,
};

use artemis_core_codec::channel::client::{
    self, Client, ClientSettings, ConnectionError, Transactions,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep_until},
};

use super::{Engine, Inner, Pacing, Session, State, outcome, watermark::Watermark};
use crate::{
    Error, Result, Settings, Status,
    dial::{Dialled, Dialler, Stream},
};

const READ_BUFFER_SIZE: usize = 128 << 10;

/// Connects, and gives the connection's first session.
pub(crate) async fn start(settings: Settings) -> Result<Arc<Session>> {
    let mut dialler = Dialler::new(&settings);
    let dialled = dialler.dial().await?;
    let client_settings = ClientSettings::new()
        .with_credentials(settings.credentials.clone())
        .with_client_id(settings.client_id.clone())
        .with_ttl(settings.ttl)
        .with_reply_timeout(settings.call_timeout);
    let state = State::new(Client::new(client_settings, Instant::now()));
    let inner = Mutex::new(Inner { state, pacing: Pacing::default() });
    let engine = Arc::new(Engine { settings, inner });

    let (session, opened) = Session::request(engine.clone(), Transactions::None, None)?;
    let timer = Box::pin(sleep_until(Instant::now().into()));
    let buffer = Box::new_uninit_slice(READ_BUFFER_SIZE);
    let driver = Driver { engine, first: session.id, timer, buffer, was_established: false };
    tokio::spawn(driver.run(dialler, dialled));
    outcome(opened).await.map(|()| session)
}

struct Driver {
    engine: Arc<Engine>,
    first: client::Session,
    timer: Pin<Box<Sleep>>,
    /// Not zeroed, so that it takes only as much memory as the longest read.
    buffer: Box<[MaybeUninit<u8>]>,
    was_established: bool,
}

/// One socket.
struct Wire<'a> {
    dialled: Dialled,
    dialler: &'a mut Dialler,
    established: bool,
    watermark: Watermark,
}

/// Why the driver is done with a socket, or with waiting for one.
enum End {
    Interrupted(ConnectionError),
    Finished,
}

impl Driver {
    async fn run(mut self, mut dialler: Dialler, mut dialled: Dialled) {
        loop {
            self.engine.with(|state| {
                dialled.names.iter().for_each(|it| state.desk.client.handle_dialled(it.clone()))
            });
            let mut wire = Wire {
                dialled,
                dialler: &mut dialler,
                established: false,
                watermark: Watermark::new(),
            };
            let End::Interrupted(error) = poll_fn(|cx| self.poll(cx, Some(&mut wire))).await else {
                return;
            };
            drop(wire);
            if let ConnectionError::Redirected(target) = &error {
                dialler.redirect(target.clone());
            }

            let mut dialling = pin!(dialler.dial());
            let next = poll_fn(|cx| match self.poll(cx, None) {
                Poll::Ready(_) => Poll::Ready(None),
                Poll::Pending => dialling.as_mut().poll(cx).map(Some),
            });
            match next.await {
                None => return,
                Some(Ok(next)) => dialled = next,
                // What a broker has said, or failed to, tells more than the list of attempts.
                Some(Err(_))
                    if !self.was_established
                        && !matches!(
                            error,
                            ConnectionError::Redirected(_) | ConnectionError::Lost
                        ) =>
                {
                    return self.engine.with(|state| state.give_up(Error::Connection(error)));
                }
                Some(Err(error)) => return self.engine.with(|state| state.give_up(error.into())),
            }
            if self.engine.with(|state| state.desk.client.reconnect(Instant::now())).is_err() {
                return;
            }
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>, mut wire: Option<&mut Wire>) -> Poll<End> {
        loop {
            // Reading needs no lock, so other threads can send meanwhile.
            let mut buffer = ReadBuf::uninit(&mut self.buffer);
            let read = wire
                .as_mut()
                .map_or(Poll::Pending, |it| read(cx, &mut it.dialled.stream, &mut buffer));
            let mut inner = self.engine.lock();
            let Inner { state, pacing } = &mut *inner;
            let now = Instant::now();
            match &read {
                Poll::Ready(Ok(bytes)) => state.desk.client.handle_input(bytes, now),
                Poll::Ready(Err(error)) => disconnect(state, error),
                Poll::Pending => {}
            }
            state.dispatch();
            if pacing.gathers(state.desk.client.output().len(), now).is_none() {
                state.handle_timeout(now);
                // A timeout can let a waiting send go, and nothing else may wake this task for it.
                state.dispatch();
                let stream = wire.as_mut().map(|wire| &mut wire.dialled.stream);
                pacing.stuck = stream.is_none_or(|stream| write(cx, stream, state).is_pending());
                pacing.handle_write(now);
                state.desk.writes += 1;
                state.dispatch();
            }

            if let Some(wire) = &mut wire {
                if let Poll::Ready(Ok(bytes)) = read {
                    wire.watermark.handle_read(
                        bytes.len(),
                        std::mem::take(&mut state.desk.replies_due),
                        now,
                    );
                }
                self.was_established |= wire.take_news(state);
            }
            if state.failure.is_some() || state.sessions.is_empty() {
                return Poll::Ready(End::Finished);
            }
            if !state.sessions.contains_key(&self.first) && state.closing.is_none() {
                let error = state.news.session_failure.take();
                state.give_up(error.unwrap_or(Error::Closed));
                return Poll::Ready(End::Finished);
            }
            if let Some(error) = state.news.interrupted.take() {
                return Poll::Ready(End::Interrupted(error));
            }
            if read.is_ready() {
                continue;
            }

            // A timer that is early does no harm, and moving one costs more than that.
            let due = pacing.gather_until().or_else(|| state.deadline());
            let lowering =
                wire.as_mut().and_then(|it| it.watermark.apply(it.dialled.stream.socket(), now));
            let wanted = [due, lowering, pacing.timer.filter(|&it| now < it)];
            let wanted = wanted.into_iter().flatten().min();
            if let Some(deadline) = wanted.filter(|_| wanted != pacing.timer) {
                self.timer.as_mut().reset(deadline.into());
            }
            pacing.timer = wanted;
            pacing.waker = Some(cx.waker().clone());
            if wanted.is_none() || self.timer.as_mut().poll(cx).is_pending() {
                return Poll::Pending;
            }
            pacing.timer = None;
        }
    }
}

/// This also runs if the runtime stops, so that no handle waits for a task that has gone.
impl Drop for Driver {
    fn drop(&mut self) {
        self.engine.with(|state| {
            let failure = state.failure.clone();
            let closed_cleanly = failure.is_none() && state.sessions.is_empty();
            state.give_up(Error::Closed);
            state
                .reporter
                .report(Status::Closed(failure.or((!closed_cleanly).then_some(Error::Closed))));
        });
    }
}

impl Wire<'_> {
    /// Whether a session is up on this socket.
    fn take_news(&mut self, state: &mut State) -> bool {
        let newly_up = std::mem::take(&mut state.news.established) && !self.established;
        if newly_up {
            self.established = true;
            self.dialler.established();
            self.dialled
                .names
                .first()
                .into_iter()
                .for_each(|it| state.reporter.report(Status::Connected(it.clone())));
        }
        if std::mem::take(&mut state.news.topology) || newly_up {
            self.dialler.learn(state.desk.client.topology());
        }
        self.established
    }
}

fn read<'a>(
    cx: &mut Context<'_>,
    stream: &mut Stream,
    buffer: &'a mut ReadBuf<'_>,
) -> Poll<io::Result<&'a [u8]>> {
    std::task::ready!(Pin::new(stream).poll_read(cx, buffer))?;
    Poll::Ready(match buffer.filled() {
        [] => Err(io::ErrorKind::UnexpectedEof.into()),
        bytes => Ok(bytes),
    })
}

/// Writes until the output is empty or the socket is full.
fn write(cx: &mut Context<'_>, stream: &mut Stream, state: &mut State) -> Poll<()> {
    let mut stream = Pin::new(stream);
    let result = loop {
        if state.desk.client.output().is_empty() {
            break std::task::ready!(stream.as_mut().poll_flush(cx));
        }
        match std::task::ready!(stream.as_mut().poll_write(cx, state.desk.client.output())) {
            Ok(0) => break Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => state.desk.client.handle_written(count),
            Err(error) => break Err(error),
        }
        state.dispatch();
    };
    result.unwrap_or_else(|error| disconnect(state, &error));
    Poll::Ready(())
}

fn disconnect(state: &mut State, error: &io::Error) {
    tracing::debug!(%error, "the socket has failed");
    state.desk.client.handle_disconnect(Instant::now());
}
