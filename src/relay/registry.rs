//! Who is present for which project, and who is told of it. It lives in memory and reads no clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::extract::ws::Utf8Bytes;
use serde_json::{Value, json};

use super::wire::{Announcement, LINE_LENGTH, LINES, Presence};
use crate::net::{Admission, Outbox, Problem, Pump};
use crate::text::shorten;

/// How long an agent may be silent before it is removed.
const SILENCE: Duration = Duration::from_secs(30);
const PROJECTS: usize = 128;
const AGENTS_PER_PROJECT: usize = 64;
const AGENTS: usize = 1024;
const SUBSCRIBERS_PER_PROJECT: usize = 64;
const BACKLOG_BYTES: usize = 1 << 20;

pub(super) struct Registry {
    /// A project is here while it has agents.
    projects: BTreeMap<String, BTreeMap<String, Entry>>,
    subscribers: Subscribers,
    admission: Admission,
}

struct Entry {
    presence: Presence,
    heard: Instant,
}

#[derive(Default)]
struct Subscribers(BTreeMap<String, Vec<Outbox>>);

impl Registry {
    pub(super) fn new() -> Self {
        let admission = Admission::new(SUBSCRIBERS_PER_PROJECT, BACKLOG_BYTES);
        Self { projects: BTreeMap::new(), subscribers: Subscribers::default(), admission }
    }

    /// The projects, each with the number of its agents.
    pub(super) fn projects(&self) -> impl Iterator<Item = (&str, usize)> {
        self.projects.iter().map(|(id, agents)| (id.as_str(), agents.len()))
    }

    pub(super) fn agents(&self, project: &str) -> impl Iterator<Item = &Presence> {
        self.projects.get(project).into_iter().flat_map(BTreeMap::values).map(|entry| &entry.presence)
    }

    /// Adds or updates an agent. `beat` is the moment `heard` on the wall clock.
    pub(super) fn announce(
        &mut self,
        (project, id): (&str, &str),
        Announcement { agent, mut lines }: Announcement,
        heard: Instant,
        beat: i64,
    ) -> Result<(), Problem> {
        self.check_room(project, id)?;
        lines.drain(..lines.len().saturating_sub(LINES));
        for text in lines.iter_mut().flat_map(|line| [&mut line.task, &mut line.msg]) {
            *text = shorten(text, LINE_LENGTH);
        }

        let agents = self.projects.entry(project.to_owned()).or_default();
        let before = agents.remove(id).map(|entry| entry.presence);
        let since = before.as_ref().filter(|before| before.agent.state == agent.state).map_or(beat, |same| same.since);
        let mut presence = Presence { id: id.to_owned(), agent, since, beat, recent: lines };
        self.subscribers.tell(project, || json!({ "agents": { id: &presence } }));

        let mut recent = before.map(|before| before.recent).unwrap_or_default();
        recent.append(&mut presence.recent);
        recent.drain(..recent.len().saturating_sub(LINES));
        agents.insert(id.to_owned(), Entry { presence: Presence { recent, ..presence }, heard });
        Ok(())
    }

    fn check_room(&self, project: &str, id: &str) -> Result<(), Problem> {
        let full = match self.projects.get(project) {
            Some(agents) if agents.contains_key(id) => return Ok(()),
            Some(agents) if agents.len() >= AGENTS_PER_PROJECT => {
                format!("the project has {AGENTS_PER_PROJECT} agents")
            }
            None if self.projects.len() >= PROJECTS => format!("the relay has {PROJECTS} projects"),
            _ if self.projects().map(|(_, agents)| agents).sum::<usize>() >= AGENTS => {
                format!("the relay has {AGENTS} agents")
            }
            _ => return Ok(()),
        };
        Err(Problem::too_many(format!("{full} already")))
    }

    pub(super) fn remove(&mut self, project: &str, id: &str) {
        if self.projects.get_mut(project).and_then(|agents| agents.remove(id)).is_some() {
            self.projects.retain(|_, agents| !agents.is_empty());
            self.subscribers.tell(project, || json!({ "removed": [id] }));
        }
    }

    /// Removes the agents that have fallen silent.
    pub(super) fn sweep(&mut self, now: Instant) {
        self.projects.retain(|project, agents| {
            let silent = agents.extract_if(.., |_, entry| now.duration_since(entry.heard) > SILENCE);
            let removed: Vec<_> = silent.map(|(id, _)| id).collect();
            if !removed.is_empty() {
                self.subscribers.tell(project, || json!({ "removed": removed }));
            }
            !agents.is_empty()
        });
        self.subscribers.forget_closed();
    }

    /// Adds a subscriber, and returns the frame that it starts from.
    pub(super) fn subscribe(&mut self, project: &str) -> Result<(Pump, Utf8Bytes), Problem> {
        self.subscribers.forget_closed();
        let (outbox, pump) = self.admission.admit(self.subscribers.0.get(project).map_or(0, Vec::len))?;
        self.subscribers.0.entry(project.to_owned()).or_default().push(outbox);
        let agents: BTreeMap<_, _> = self.agents(project).map(|presence| (&presence.id, presence)).collect();
        Ok((pump, json!({ "reset": true, "agents": agents }).to_string().into()))
    }
}

impl Subscribers {
    fn tell(&self, project: &str, frame: impl FnOnce() -> Value) {
        if let Some(outboxes) = self.0.get(project) {
            let frame = Utf8Bytes::from(frame().to_string());
            outboxes.iter().for_each(|outbox| outbox.send(frame.clone()));
        }
    }

    fn forget_closed(&mut self) {
        self.0.retain(|_, outboxes| {
            outboxes.retain(Outbox::is_open);
            !outboxes.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn announce(registry: &mut Registry, project: &str, id: &str, heard: Instant) -> bool {
        announce_lines(registry, project, id, heard, json!([]))
    }

    fn announce_lines(registry: &mut Registry, project: &str, id: &str, heard: Instant, lines: Value) -> bool {
        let announcement = json!({
            "kind": "adhoc", "name": id, "mode": id, "host": "box", "pid": 1, "cwd": "/", "user": "", "uid": -1,
            "started": 0, "state": "waiting", "tasks": [], "usage": null, "lines": lines
        });
        registry.announce((project, id), serde_json::from_value(announcement).unwrap(), heard, 0).is_ok()
    }

    #[test]
    fn both_texts_of_a_kept_line_are_bounded() {
        let (mut registry, long) = (Registry::new(), "x".repeat(9000));
        let lines = json!([{ "time": 0, "level": "info", "task": long, "msg": long }]);
        assert!(announce_lines(&mut registry, "p", "a", Instant::now(), lines));
        let line = &registry.agents("p").next().unwrap().recent[0];
        assert_eq!((line.task.chars().count(), line.msg.chars().count()), (500, 500));
    }

    #[test]
    fn silent_agents_go_and_their_project_with_the_last() {
        let (mut registry, start) = (Registry::new(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(announce(&mut registry, "p", "old", at(0)) && announce(&mut registry, "p", "new", at(20)));
        registry.sweep(at(30));
        assert_eq!(registry.projects().collect::<Vec<_>>(), [("p", 2)]);
        registry.sweep(at(31));
        assert_eq!(registry.agents("p").map(|presence| &presence.id).collect::<Vec<_>>(), ["new"]);
        registry.sweep(at(51));
        assert_eq!(registry.projects().count(), 0);
    }

    #[test]
    fn limits_keep_new_agents_out_but_not_the_heartbeats_of_known_ones() {
        for (projects, agents, admitted) in [(1, 70, 64), (130, 1, 128), (20, 60, 1024)] {
            let mut registry = Registry::new();
            let all = (0..projects).flat_map(|project| (0..agents).map(move |agent| (project, agent)));
            let now = Instant::now();
            let accepted = all.filter(|(p, a)| announce(&mut registry, &format!("p{p}"), &format!("a{a}"), now));
            assert_eq!(accepted.count(), admitted);
            assert!(announce(&mut registry, "p0", "a0", now));
        }
    }
}
