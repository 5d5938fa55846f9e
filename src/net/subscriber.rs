//! The server's end of a WebSocket subscription: bounded in number and in backlog, and checked by pings.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use axum::extract::{FromRequestParts, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use tokio_util::sync::CancellationToken;

use super::Problem;
use super::listener::Lifetime;

/// How often each end of a subscription checks that the other is there.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(15);
/// The subscribers of one service, over all projects.
const SUBSCRIBERS: usize = 1024;
/// The size of a message from a subscriber.
const MESSAGE_BYTES: usize = 4 << 10;

/// Admits the subscribers of one service.
pub(crate) struct Admission {
    seats: Arc<Semaphore>,
    per_project: usize,
    backlog_bytes: usize,
}

/// Takes frames for one subscriber without ever waiting for it. Dropping it closes the subscription.
pub(crate) struct Outbox {
    frames: mpsc::UnboundedSender<Utf8Bytes>,
    backlog: Arc<Backlog>,
}

/// Carries the frames of an [`Outbox`] to its subscriber.
pub(crate) struct Pump {
    frames: mpsc::UnboundedReceiver<Utf8Bytes>,
    backlog: Arc<Backlog>,
    _seat: OwnedSemaphorePermit,
}

/// A request to an event route, whether or not it is a handshake.
pub(crate) struct Handshake(Option<(WebSocketUpgrade, Lifetime)>);

struct Backlog {
    bytes: AtomicUsize,
    limit: usize,
    overflow: CancellationToken,
}

impl Admission {
    pub(crate) fn new(per_project: usize, backlog_bytes: usize) -> Self {
        Self { seats: Arc::new(Semaphore::new(SUBSCRIBERS)), per_project, backlog_bytes }
    }

    /// Seats one more subscriber of a project that has `present` ones.
    pub(crate) fn admit(&self, present: usize) -> Result<(Outbox, Pump), Problem> {
        if present >= self.per_project {
            return Err(Problem::too_many(format!("the project has {} subscribers already", self.per_project)));
        }
        let full = |_| Problem::too_many(format!("the server has {SUBSCRIBERS} subscribers already"));
        let seat = self.seats.clone().try_acquire_owned().map_err(full)?;
        let (sender, frames) = mpsc::unbounded_channel();
        let backlog = Backlog { bytes: 0.into(), limit: self.backlog_bytes, overflow: CancellationToken::new() };
        let backlog = Arc::new(backlog);
        Ok((Outbox { frames: sender, backlog: backlog.clone() }, Pump { frames, backlog, _seat: seat }))
    }
}

impl Outbox {
    /// Queues a frame. A subscriber that is too far behind is dropped, and so knows that it missed something.
    pub(crate) fn send(&self, frame: Utf8Bytes) {
        if self.backlog.bytes.fetch_add(frame.len(), Ordering::Relaxed) > self.backlog.limit {
            self.backlog.overflow.cancel();
        }
        if !self.backlog.overflow.is_cancelled() {
            // A subscriber that has left needs no frames.
            let _ = self.frames.send(frame);
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.frames.is_closed()
    }
}

impl Handshake {
    /// Completes the handshake and runs the subscription: first the greeting, then the frames of the outbox.
    /// `heard` gets the subscriber's text messages.
    pub(crate) fn accept(
        self,
        pump: Pump,
        greeting: Option<Utf8Bytes>,
        heard: impl FnMut(&str) + Send + 'static,
    ) -> Result<Response, Problem> {
        let plain = || Problem::new(StatusCode::UPGRADE_REQUIRED, "this route takes WebSocket connections only");
        let (upgrade, Lifetime { stopping, tasks }) = self.0.ok_or_else(plain)?;
        let upgrade =
            upgrade.read_buffer_size(MESSAGE_BYTES).max_frame_size(MESSAGE_BYTES).max_message_size(MESSAGE_BYTES);
        Ok(upgrade.on_upgrade(move |socket| {
            tasks.track_future(async move {
                let overflow = pump.backlog.overflow.clone();
                overflow.run_until_cancelled(pump.run(socket, greeting, heard, stopping)).await;
            })
        }))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Handshake {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Self::Rejection> {
        let upgrade = WebSocketUpgrade::from_request_parts(parts, state).await;
        Ok(Self(upgrade.ok().zip(parts.extensions.remove())))
    }
}

impl Pump {
    /// Ends with `None` if the subscriber left, fell silent or stopped reading.
    async fn run(
        mut self,
        mut socket: WebSocket,
        greeting: Option<Utf8Bytes>,
        mut heard: impl FnMut(&str),
        stopping: CancellationToken,
    ) -> Option<()> {
        let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut answered = true;
        let mut next = greeting.map(Message::Text);
        loop {
            if let Some(message) = next {
                timeout(2 * PING_INTERVAL, socket.send(message)).await.ok()?.ok()?;
            }
            next = tokio::select! {
                biased;
                () = stopping.cancelled() => break,
                received = socket.recv() => {
                    match received?.ok()? {
                        Message::Text(text) => heard(&text),
                        Message::Pong(_) => answered = true,
                        _ => {}
                    }
                    None
                }
                _ = pings.tick() => Some(std::mem::take(&mut answered).then(|| Message::Ping(Default::default()))?),
                frame = self.frames.recv() => {
                    let Some(frame) = frame else { break };
                    self.backlog.bytes.fetch_sub(frame.len(), Ordering::Relaxed);
                    Some(Message::Text(frame))
                }
            };
        }
        let farewell = Message::Close(Some(CloseFrame { code: close_code::AWAY, reason: Utf8Bytes::default() }));
        timeout(PING_INTERVAL, socket.send(farewell)).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_past_its_limit_drops_the_subscriber_and_stops_growing() {
        let (outbox, pump) = Admission::new(1, 10).admit(0).unwrap();
        (0..2).for_each(|_| outbox.send("ten bytes.".into()));
        assert!(!pump.backlog.overflow.is_cancelled());
        (0..100).for_each(|_| outbox.send("more".into()));
        assert!(pump.backlog.overflow.is_cancelled());
        assert_eq!(pump.frames.len(), 2);
    }

    #[test]
    fn a_seat_is_free_again_when_its_subscriber_has_left() {
        let admission = Admission::new(1, 10);
        let mut seated: Vec<_> = (0..SUBSCRIBERS).map(|_| admission.admit(0).unwrap()).collect();
        assert_eq!(admission.admit(0).err().unwrap().status, StatusCode::TOO_MANY_REQUESTS);
        let (outbox, pump) = seated.pop().unwrap();
        drop(pump);
        assert!(!outbox.is_open());
        assert!(admission.admit(0).is_ok());
    }
}
