//! Follows the events of a project on a server.
//!
//! Events arrive some time after the writes that cause them, so they alone cannot make a view current. Our server
//! offers a barrier: asked over the same connection, it first sends the events of all finished writes and then its
//! answer. Without a barrier or without a connection, events only wake the waiter, and any task may have changed.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use futures::{SinkExt, StreamExt};
use reqwest::header::HeaderMap;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::wire::{self, Barrier, Frame};
use crate::net::{Client, PING_INTERVAL, RequestError, Socket};
use crate::store::{Changed, StoreError, Watch, locked};
use crate::task::TaskId;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a barrier may take before a listing is tried instead.
const BARRIER_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct RemoteWatch {
    seen: Arc<Seen>,
    _follower: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Seen {
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    /// The tasks that events named since the last take. Absent if some may have been missed.
    changed: Option<HashSet<TaskId>>,
    /// Present while a connection with a barrier is open.
    barriers: Option<mpsc::UnboundedSender<oneshot::Sender<()>>>,
}

struct Connection {
    socket: Socket,
    barriers: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
}

impl RemoteWatch {
    /// The first connection is awaited, so that the first listing need not be repeated when it opens.
    pub(super) async fn start(client: Client, path: String) -> Self {
        let seen = Arc::<Seen>::default();
        let first = client.subscribe(&path).await.map(|opened| seen.connect(opened));
        Self { seen: seen.clone(), _follower: AbortOnDropHandle::new(tokio::spawn(seen.follow(client, path, first))) }
    }
}

#[async_trait]
impl Watch for RemoteWatch {
    async fn wait(&self) {
        self.seen.wake.notified().await;
    }

    async fn take(&self) -> Result<Changed, StoreError> {
        let (ask, answer) = oneshot::channel();
        let was_asked = self.seen.state().barriers.as_ref().is_some_and(|barriers| barriers.send(ask).is_ok());
        if !was_asked || !matches!(timeout(BARRIER_PATIENCE, answer).await, Ok(Ok(()))) {
            return Ok(Changed::Unknown);
        }
        Ok(self.seen.state().changed.replace(HashSet::new()).map_or(Changed::Unknown, Changed::Tasks))
    }
}

impl Seen {
    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    fn connect(&self, (socket, headers): (Socket, HeaderMap)) -> Connection {
        let (sender, barriers) = mpsc::unbounded_channel();
        *self.state() = State { changed: None, barriers: wire::has_extensions(&headers).then_some(sender) };
        Connection { socket, barriers }
    }

    async fn follow(self: Arc<Self>, client: Client, path: String, mut attempt: Result<Connection, RequestError>) {
        let (server, mut pause, mut has_warned) = (client.url(), FIRST_PAUSE, false);
        loop {
            match attempt {
                Ok(connection) => {
                    if std::mem::take(&mut has_warned) {
                        tracing::info!("store: following the changes on {server} again");
                    }
                    let opened = Instant::now();
                    self.listen(connection).await;
                    *self.state() = State::default();
                    if opened.elapsed() > LONGEST_PAUSE {
                        pause = FIRST_PAUSE;
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut has_warned, true) {
                        tracing::warn!("store: cannot follow the changes on {server}: {error}; trying again");
                    }
                    // A server that has no seat left, or a proxy without WebSockets, can still be polled.
                    if !matches!(error, RequestError::NoAnswer(_)) {
                        self.wake.notify_one();
                    }
                }
            }
            // The jitter keeps the agents of a restarted server from all listing it at once.
            sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
            attempt = client.subscribe(&path).await.map(|opened| self.connect(opened));
            if attempt.is_ok() {
                self.wake.notify_one();
            }
        }
    }

    /// Runs until the connection ends or falls silent.
    async fn listen(&self, Connection { mut socket, mut barriers }: Connection) -> Option<()> {
        let mut checks = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut has_heard, mut asked) = (true, 0);
        let mut waiting = VecDeque::<(u64, oneshot::Sender<()>)>::new();
        loop {
            let outgoing = tokio::select! {
                received = socket.next() => {
                    has_heard = true;
                    if let Message::Text(text) = received?.ok()? {
                        let passed = self.note(&text);
                        while let Some((_, waiter)) = waiting.pop_front_if(|(number, _)| Some(*number) <= passed) {
                            let _ = waiter.send(());
                        }
                    }
                    continue;
                }
                Some(waiter) = barriers.recv() => {
                    asked += 1;
                    waiting.push_back((asked, waiter));
                    Message::text(serde_json::to_string(&Barrier { sync: asked }).ok()?)
                }
                _ = checks.tick() => std::mem::take(&mut has_heard).then(|| Message::Ping(Default::default()))?,
            };
            timeout(PING_INTERVAL, socket.send(outgoing)).await.ok()?.ok()?;
        }
    }

    /// Records a frame, and returns the number of the barrier that it answers.
    fn note(&self, text: &str) -> Option<u64> {
        let frame = serde_json::from_str(text).unwrap_or(Frame { incomplete: true, ..Frame::default() });
        let mut state = self.state();
        match &mut state.changed {
            Some(changed) if !frame.incomplete => changed.extend(frame.tasks().cloned()),
            changed => *changed = None,
        }
        if frame.synced.is_none() {
            self.wake.notify_one();
        }
        frame.synced
    }
}
