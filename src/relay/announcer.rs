//! The agent's end: it notes events in memory, and a task of its own sends them.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::profile;
use super::wire::{self, Activity, Agent, Announcement, LINE_LENGTH, LINES, Line, Usage, Usages};
use crate::definition::Definition;
use crate::engine::Reload;
use crate::log::{Event, Log, Observer};
use crate::net::{Answer, Client, RequestError};
use crate::task::{Lifecycle, TaskId};
use crate::text::shorten;
use crate::tool::Tool;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// How long a log line waits for others to share its announcement.
const LINE_DELAY: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);
/// How long signing off may hold up the agent's exit.
const FAREWELL: Duration = Duration::from_secs(2);
const FIRST_BACK_OFF: Duration = Duration::from_secs(60);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15 * 60);

/// Keeps a relay informed of one agent. Whatever the relay does, the agent never waits for it.
pub struct Announcer {
    news: Arc<News>,
    dir: PathBuf,
    leaving: CancellationToken,
    sender: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct News {
    state: Mutex<NewsState>,
    urgent: Notify,
    logged: Notify,
}

#[derive(Default)]
struct NewsState {
    tasks: BTreeSet<TaskId>,
    usage: Option<Usages>,
    /// The sum before rounding, so that many short runs add up.
    wall_time: Duration,
    lines: VecDeque<Line>,
    /// What the agent is since its definition was reloaded, until the sender has taken it.
    profile: Option<Agent>,
}

/// Passes on which definitions a reloading agent takes up.
struct AnnouncedReload {
    inner: Arc<dyn Reload>,
    news: Arc<News>,
    dir: PathBuf,
}

struct Sender {
    client: Client,
    path: String,
    agent: Agent,
    news: Arc<News>,
    /// It has no observers, so that a complaint about the relay causes no further announcement.
    log: Log,
    outage: Outage,
}

/// How the last announcements failed.
#[derive(Default)]
struct Outage {
    /// The refusal that was warned about, or empty for a relay that cannot be reached.
    reported: Option<String>,
    back_off: Duration,
}

/// What to do about a failed announcement.
#[derive(Debug, PartialEq)]
struct Reaction {
    warn: bool,
    keep_lines: bool,
    pause: Duration,
}

impl Announcer {
    /// Starts to announce the agent that runs `definition` in `dir`, for a project under this model.
    /// It must be called within a Tokio runtime.
    pub fn start(client: Client, project: &str, definition: &Definition, lifecycle: Lifecycle, dir: &Path) -> Self {
        let agent = profile::describe(definition, lifecycle, dir);
        let path = format!("/projects/{project}/agents/{}", profile::agent_id(&agent.host, agent.pid, &agent.name));
        let (news, leaving) = (Arc::<News>::default(), CancellationToken::new());
        let log = Log::new(&agent.name, Vec::new());
        let sender = Sender { client, path, agent, news: news.clone(), log, outage: Outage::default() };
        let sender = AbortOnDropHandle::new(tokio::spawn(sender.run(leaving.clone())));
        Self { news, dir: dir.to_owned(), sender, leaving }
    }

    /// What the agent's log must be given.
    pub fn observer(&self) -> Arc<dyn Observer> {
        self.news.clone()
    }

    /// What an agent that reloads its definition must be given in place of `reload`, for the relay to follow.
    pub fn following(&self, reload: Arc<dyn Reload>) -> Arc<dyn Reload> {
        Arc::new(AnnouncedReload { inner: reload, news: self.news.clone(), dir: self.dir.clone() })
    }

    /// Signs off, within two seconds. An announcer that is only dropped leaves the relay to notice the silence.
    pub async fn leave(self) {
        self.leaving.cancel();
        let _ = timeout(FAREWELL, self.sender).await;
    }
}

#[async_trait]
impl Reload for AnnouncedReload {
    async fn load(&self) -> Result<(Definition, Arc<dyn Tool>), Box<dyn std::error::Error + Send + Sync>> {
        self.inner.load().await
    }

    fn taken_up(&self, definition: &Definition, lifecycle: Lifecycle) {
        self.inner.taken_up(definition, lifecycle);
        let profile = profile::describe(definition, lifecycle, &self.dir);
        self.news.state().profile = Some(profile);
        self.news.urgent.notify_one();
    }
}

impl News {
    fn state(&self) -> MutexGuard<'_, NewsState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for News {
    fn observe(&self, event: Event<'_>) {
        let mut state = self.state();
        match event {
            Event::Logged { level, task, message } => {
                let task = task.map(TaskId::to_string).unwrap_or_default();
                state.lines.push_back(Line { time: wire::now(), level, task, msg: shorten(message, LINE_LENGTH) });
                state.drop_oldest_lines();
                return self.logged.notify_one();
            }
            Event::JobStarted(task) => _ = state.tasks.insert(task.clone()),
            Event::JobEnded(task) => _ = state.tasks.remove(task),
            Event::ToolUsed { wall_time, output_tokens, cost } => state.book(wall_time, output_tokens, cost),
        }
        self.urgent.notify_one();
    }
}

impl NewsState {
    fn drop_oldest_lines(&mut self) {
        self.lines.drain(..self.lines.len().saturating_sub(LINES));
    }

    /// A total stays unknown until a run reports that cost.
    fn book(&mut self, wall_time: Duration, output_tokens: Option<u64>, dollars: Option<f64>) {
        let seconds = |time: Duration| time.as_secs_f64().round() as u64;
        self.wall_time += wall_time;
        let before = self.usage.map(|usage| usage.total);
        let tokens = before.and_then(|total| total.output_tokens).into_iter().chain(output_tokens);
        let total = Usage {
            seconds: seconds(self.wall_time),
            output_tokens: tokens.reduce(u64::saturating_add),
            dollars: before.and_then(|total| total.dollars).into_iter().chain(dollars).reduce(|a, b| a + b),
        };
        self.usage = Some(Usages { total, last: Usage { seconds: seconds(wall_time), output_tokens, dollars } });
    }
}

impl Sender {
    async fn run(mut self, leaving: CancellationToken) {
        loop {
            let heartbeat = Instant::now() + HEARTBEAT;
            let pause = self.announce().await;
            if leaving.run_until_cancelled(self.next_occasion(pause, heartbeat)).await.is_none() {
                break;
            }
        }
        // If this is lost, the relay notices the silence.
        let _ = self.client.send(self.client.request(Method::DELETE, &self.path), PATIENCE).await;
    }

    async fn next_occasion(&self, pause: Duration, heartbeat: Instant) {
        sleep(pause).await;
        let logged = async {
            loop {
                self.news.logged.notified().await;
                // The line may have gone out with an announcement that had another cause.
                if !self.news.state().lines.is_empty() {
                    break sleep(LINE_DELAY).await;
                }
            }
        };
        tokio::select! {
            () = self.news.urgent.notified() => {}
            () = logged => {}
            () = sleep_until(heartbeat) => {}
        }
    }

    /// Sends the whole state, and returns how long to keep quiet afterwards.
    async fn announce(&mut self) -> Duration {
        let announcement = {
            let mut news = self.news.state();
            if let Some(profile) = news.profile.take() {
                self.agent = Agent { started: self.agent.started, ..profile };
            }
            let state = if news.tasks.is_empty() { Activity::Waiting } else { Activity::Busy };
            let tasks = news.tasks.iter().map(TaskId::to_string).collect();
            let agent = Agent { state, tasks, usage: news.usage, ..self.agent.clone() };
            Announcement { agent, lines: news.lines.drain(..).collect() }
        };
        let request = self.client.request(Method::PUT, &self.path).json(&announcement);
        let relay = self.client.url();
        let Err(error) = self.client.send(request, PATIENCE).await.and_then(Answer::success) else {
            if std::mem::take(&mut self.outage).reported.is_some() {
                self.log.info(format!("relay {relay} takes announcements again"));
            }
            return Duration::ZERO;
        };
        let Reaction { warn, keep_lines, pause } = self.outage.react(&error);
        if warn {
            self.log.warning(format!("cannot announce to relay {relay}: {error}; the agent goes on without it"));
        }
        if keep_lines {
            let mut news = self.news.state();
            announcement.lines.into_iter().rev().for_each(|line| news.lines.push_front(line));
            news.drop_oldest_lines();
        }
        pause
    }
}

impl Outage {
    fn react(&mut self, error: &RequestError) -> Reaction {
        let refusal =
            error.status().filter(|status| status.is_client_error() && *status != StatusCode::REQUEST_TIMEOUT);
        let Some(status) = refusal else {
            let warn = self.reported.is_none();
            self.reported.get_or_insert_default();
            return Reaction { warn, keep_lines: true, pause: Duration::ZERO };
        };
        self.back_off = (2 * self.back_off).clamp(FIRST_BACK_OFF, LONGEST_BACK_OFF);
        Reaction {
            warn: self.reported.replace(error.to_string()) != self.reported,
            keep_lines: matches!(status, StatusCode::UNAUTHORIZED | StatusCode::TOO_MANY_REQUESTS),
            pause: self.back_off,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Level;

    #[test]
    fn an_outage_warns_once_per_reason_and_only_refusals_back_off() {
        let mut outage = Outage::default();
        for (status, warn, keep_lines, pause) in [
            (0, true, true, 0),
            (503, false, true, 0),
            (408, false, true, 0),
            (401, true, true, 60),
            (401, false, true, 120),
            (429, true, true, 240),
            (422, true, false, 480),
            (422, false, false, 900),
            (422, false, false, 900),
        ] {
            let refused = |status| RequestError::Refused { status, detail: String::new() };
            let error = StatusCode::from_u16(status).map_or(RequestError::NoAnswer(String::new()), refused);
            assert_eq!(outage.react(&error), Reaction { warn, keep_lines, pause: Duration::from_secs(pause) });
        }
    }

    #[test]
    fn totals_add_what_is_known() {
        let mut state = NewsState::default();
        state.book(Duration::from_millis(400), None, None);
        assert_eq!(state.usage.unwrap().total.output_tokens, None);
        state.book(Duration::from_millis(400), Some(5), Some(0.25));
        state.book(Duration::from_millis(400), Some(7), None);
        let expected = serde_json::json!({
            "total": { "walltimeSec": 1, "costToken": 12, "costUSD": 0.25 },
            "last": { "walltimeSec": 0, "costToken": 7, "costUSD": null }
        });
        assert_eq!(serde_json::json!(state.usage), expected);
    }

    #[test]
    fn undelivered_lines_are_bounded_and_the_newest_stay() {
        let news = News::default();
        for number in 0..250 {
            news.observe(Event::Logged { level: Level::Info, task: None, message: &format!("{number:<600}") });
        }
        let state = news.state();
        assert_eq!((state.lines.len(), state.lines[0].msg.chars().count()), (100, 500));
        assert!(state.lines[0].msg.starts_with("150 "));
    }
}
