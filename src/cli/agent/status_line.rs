//! The line below the log of an agent on a terminal: its running tasks, their times, and the cost so far.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use tokio::sync::Notify;

use crate::Environment;
use crate::cli::{logging, output};
use crate::log::{Event, Observer};
use crate::task::TaskId;

/// Follows an agent, and shows what it is doing.
#[derive(Default)]
pub(super) struct StatusLine {
    progress: Mutex<Progress>,
    changed: Notify,
}

#[derive(Default)]
struct Progress {
    running: IndexMap<TaskId, Instant>,
    ended: u64,
    cost: Option<f64>,
}

impl StatusLine {
    /// There is one only on a terminal that the agent has to itself, and that can redraw a line.
    pub(super) fn on_terminal(environment: &Environment) -> Option<Arc<Self>> {
        let capable = environment.get("TERM").is_some_and(|name| name != "dumb");
        (capable && io::stdout().is_terminal() && logging::prefix().is_empty()).then(Arc::default)
    }

    /// Keeps the line current while `work` runs, and removes it then. An idle agent is not woken for it.
    pub(super) async fn shown_during<T>(&self, agent: &str, work: impl Future<Output = T>) -> T {
        let style = if output::has_colour(&io::stdout()) { output::BOLD } else { anstyle::Style::new() };
        let draw = async {
            loop {
                let (text, is_busy) = {
                    let progress = self.progress();
                    (progress.text(agent, Instant::now()), !progress.running.is_empty())
                };
                // A line that wraps could not be erased.
                let width = usize::from(console::Term::stdout().size().1).saturating_sub(1);
                logging::set_status_line(format!("{style}{}{style:#}", console::truncate_str(&text, width, "…")));
                let tick = if is_busy { Duration::from_millis(250) } else { Duration::MAX };
                let _ = tokio::time::timeout(tick, self.changed.notified()).await;
            }
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = draw => never,
        };
        logging::set_status_line(String::new());
        outcome
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for StatusLine {
    fn observe(&self, event: Event<'_>) {
        let mut progress = self.progress();
        match event {
            Event::JobStarted(task) => drop(progress.running.insert(task.clone(), Instant::now())),
            Event::JobEnded(task) => progress.ended += u64::from(progress.running.shift_remove(task).is_some()),
            Event::ToolUsed { cost: Some(cost), .. } => *progress.cost.get_or_insert_default() += cost,
            _ => return,
        }
        self.changed.notify_one();
    }
}

impl Progress {
    /// The tasks come last, so that a narrow terminal cuts them and not the totals.
    fn text(&self, agent: &str, now: Instant) -> String {
        let cost = self.cost.map(|cost| format!(" · ${cost:.2}")).unwrap_or_default();
        let tasks = self.running.iter().map(|(task, began)| {
            let seconds = now.duration_since(*began).as_secs();
            format!("{task} {}:{:02}", seconds / 60, seconds % 60)
        });
        let activity = match self.running.len() {
            0 => "waiting for tasks".to_owned(),
            count => format!("{count} running: {}", tasks.collect::<Vec<_>>().join(", ")),
        };
        format!("{agent} · {} done{cost} · {activity}", self.ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_jobs_and_cost() {
        let line = StatusLine::default();
        assert_eq!(line.progress().text("lint", Instant::now()), "lint · 0 done · waiting for tasks");
        let [first, second] = ["a", "b"].map(|id| id.parse::<TaskId>().unwrap());
        let used = Event::ToolUsed { wall_time: Duration::ZERO, output_tokens: None, cost: Some(0.26) };
        for event in [Event::JobStarted(&first), Event::JobStarted(&second), used, used, Event::JobEnded(&first)] {
            line.observe(event);
        }
        let progress = line.progress();
        let later = progress.running[0] + Duration::from_secs(65);
        assert_eq!(progress.text("lint", later), "lint · 1 done · $0.52 · 1 running: b 1:05");
    }
}
