//! Sends the isolate only what it does not have yet. The other half is `js/tasks.js`.
//!
//! The runtime serializes a value on the isolate's own thread, right before the script gets it. A record that is
//! local to the thread is therefore in step with the script, and a new isolate starts with an empty one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use serde::ser::{Error as _, SerializeStruct};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::hooks::{ContextOptions, HookTask};
use crate::task::{Header, State, Summary};

/// Tasks for `receiveTasks`. They cross as one JSON text, from which V8 builds thousands of objects several times
/// faster than through its API, and in the compact form that it gives to literals.
pub(super) struct TaskList(pub(super) Vec<HookTask>);

/// The constant part of `ctx`, or null if the script has it.
pub(super) struct Facts(pub(super) Arc<ContextOptions>);

thread_local! {
    static TASKS: RefCell<Slots> = RefCell::default();
    static FACTS: RefCell<Weak<ContextOptions>> = RefCell::default();
}

/// Where the script keeps each task that it has seen.
#[derive(Default)]
struct Slots {
    /// The weak reference keeps the address from being used again.
    taken: HashMap<(*const Summary, State), (Weak<Summary>, isize)>,
    free: Vec<isize>,
    /// The size at which to look for tasks that have changed or gone.
    sweep_at: usize,
}

impl Slots {
    /// The slot of the task, inverted if the script has yet to fill it.
    fn place(&mut self, task: &HookTask) -> isize {
        let (mut is_new, unused) = (false, self.taken.len() as isize);
        let (_, slot) = self.taken.entry((Arc::as_ptr(&task.summary), task.status)).or_insert_with(|| {
            is_new = true;
            (Arc::downgrade(&task.summary), self.free.pop().unwrap_or(unused))
        });
        if is_new { !*slot } else { *slot }
    }

    fn sweep(&mut self) {
        if self.taken.len() >= self.sweep_at {
            self.free.extend(self.taken.extract_if(|_, (task, _)| task.strong_count() == 0).map(|(_, (_, slot))| slot));
            self.sweep_at = 2 * self.taken.len() + 64;
        }
    }
}

impl Serialize for TaskList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let places: Vec<_> = TASKS.with_borrow_mut(|slots| {
            slots.sweep();
            slots.taken.reserve(self.0.len().saturating_sub(slots.taken.len()));
            self.0.iter().map(|task| slots.place(task)).collect()
        });
        let fresh = self.0.iter().zip(&places).filter(|(_, place)| **place < 0).map(|(task, _)| View(task));
        let list = serde_json::to_string(&(&places, fresh.collect::<Vec<_>>()));
        serializer.serialize_str(&list.map_err(S::Error::custom)?)
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (options, current) = (&self.0, Arc::downgrade(&self.0));
        if FACTS.replace(current.clone()).ptr_eq(&current) {
            return serializer.serialize_none();
        }
        let states: Vec<_> = options.lifecycle.states().iter().map(|state| state.name()).collect();
        let lifecycle = json!({ "name": options.lifecycle.name(), "states": states });
        json!({ "agent": options.agent, "params": options.params, "lifecycle": lifecycle, "dryRun": options.dry_run })
            .serialize(serializer)
    }
}

/// A task as `AgentHookTask` describes it.
struct View<'a>(&'a HookTask);

struct Keys<'a>(&'a Header);

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(task) = self;
        let mut fields = serializer.serialize_struct("Task", 5)?;
        fields.serialize_field("id", &task.id)?;
        fields.serialize_field("title", &task.title)?;
        fields.serialize_field("status", task.status.name())?;
        fields.serialize_field("keys", &Keys(&task.header))?;
        fields.serialize_field("tags", &task.header.tags().collect::<Vec<_>>())?;
        fields.end()
    }
}

impl Serialize for Keys<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter())
    }
}
