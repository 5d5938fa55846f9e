//! Keeps a question that hung or cost the isolate from being asked again at once.
//!
//! `order`, `passes` and `ready` are asked at every dispatch. One bad task would else add the whole time limit to
//! every other task, and cut off the hooks of parallel jobs again and again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::hooks::{Hook, HookError, HookTask};
use crate::task::{Summary, TaskId};

const SHORTEST: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Rests(Mutex<HashMap<Question, Rest>>);

type Question = (Hook, Vec<TaskId>);

struct Rest {
    /// The tasks as they were. A change may have removed the cause.
    tasks: Vec<Arc<Summary>>,
    since: Instant,
    length: Duration,
    error: HookError,
}

impl Rests {
    pub(super) fn is_empty(&self) -> bool {
        self.lock().is_empty()
    }

    /// The failure that stands in for the answer, while the question rests.
    pub(super) fn error(&self, hook: Hook, tasks: &[&HookTask]) -> Option<HookError> {
        let rests = self.lock();
        let rest = rests.get(&question(hook, tasks))?;
        let is_unchanged = rest.tasks.iter().eq(tasks.iter().map(|task| &task.summary));
        (is_unchanged && rest.since.elapsed() < rest.length).then(|| rest.error.clone())
    }

    /// Begins a rest. It is twice as long as the last one, unless that is long past.
    pub(super) fn begin(&self, hook: Hook, tasks: &[&HookTask], error: HookError) {
        let (mut rests, question) = (self.lock(), question(hook, tasks));
        rests.retain(|_, rest| rest.since.elapsed() < rest.length + LONGEST);
        let length = rests.get(&question).map_or(SHORTEST, |last| LONGEST.min(2 * last.length));
        let tasks = tasks.iter().map(|task| task.summary.clone()).collect();
        rests.insert(question, Rest { tasks, since: Instant::now(), length, error });
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Question, Rest>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn question(hook: Hook, tasks: &[&HookTask]) -> Question {
    (hook, tasks.iter().map(|task| task.id.clone()).collect())
}
