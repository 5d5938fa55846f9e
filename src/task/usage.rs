//! The usage attachment: the time, tokens and money that a task has taken so far.

use super::{Attachment, Task, timestamp};

const TYPE: &str = "application/yaml; kind=\"usage\"";

/// The lines of the attachment, and the figures on each.
const LAYOUT: [(&str, &[&str]); 3] =
    [("time", &["ai", "hr", "real"]), ("token", &["cread", "cwrite", "input", "output"]), ("cost", &["ai", "hr"])];

/// Counts of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Sent, and neither read from nor written to the cache.
    pub input: u64,
    /// Generated.
    pub output: u64,
    /// Read from the cache.
    pub cache_read: u64,
    /// Written to the cache.
    pub cache_write: u64,
}

/// What a run adds to the usage of its task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Booking {
    /// The time that the model took.
    pub ai_minutes: u64,
    /// The time on the clock.
    pub real_minutes: u64,
    /// The tokens by kind.
    pub tokens: Tokens,
    /// The cost in US dollars.
    pub cost: f64,
}

impl Attachment {
    /// Whether this holds the usage totals, which only a save of an unchanged task may alter.
    pub fn is_usage(&self) -> bool {
        self.content_type() == TYPE
    }

    /// The nine figures of a usage attachment, named `time.ai`, `token.input` and so on. A missing one is zero.
    pub fn usage_totals(&self) -> Vec<(String, f64)> {
        let names = LAYOUT.iter().flat_map(|(group, names)| names.iter().map(move |name| (group, name)));
        names.map(|(group, name)| (format!("{group}.{name}"), self.usage_figure(group, name))).collect()
    }

    fn usage_figure(&self, group: &str, name: &str) -> f64 {
        let line = self.data().unwrap_or_default().lines().find_map(|line| line.strip_prefix(group)?.strip_prefix(':'));
        let mut pairs = line.unwrap_or_default().split(['{', ',', '}']).filter_map(|pair| pair.split_once(':'));
        let figure = pairs.find(|(key, _)| key.trim() == name).and_then(|(_, value)| value.trim().parse().ok());
        figure.map_or(0.0, amount)
    }
}

impl Task {
    /// Adds to the usage totals. The store takes the result only with [`Unchanged`](crate::store::Condition::Unchanged).
    pub fn book_usage(&mut self, booking: &Booking) {
        if *booking == Booking::default() {
            return;
        }
        let now = timestamp();
        let position = self.attachments.iter().position(Attachment::is_usage).unwrap_or_else(|| {
            self.attachments.push([("Type", TYPE), ("Created", &now)].into_iter().collect());
            self.attachments.len() - 1
        });
        let attachment = &mut self.attachments[position];
        let mut data = String::new();
        for (group, names) in LAYOUT {
            let scale = if group == "cost" { 10_000.0 } else { 1.0 };
            let total = |name| attachment.usage_figure(group, name) + booking.figure(group, name);
            let figures: Vec<_> =
                names.iter().map(|name| format!("{name}: {}", (total(name) * scale).round() / scale)).collect();
            data += &format!("{:<8}{{ {} }}\n", format!("{group}:"), figures.join(", "));
        }
        attachment.remove("File");
        attachment.set("Modified", now);
        attachment.set("Data", data);
    }

    /// Puts the stored usage attachments in the places of this task's own, and the rest last.
    pub(crate) fn keep_usage_of(&mut self, stored: Option<&Self>) {
        let mut kept = stored.iter().flat_map(|task| &task.attachments).filter(|old| old.is_usage()).cloned();
        self.attachments.retain_mut(|new| !new.is_usage() || kept.next().map(|old| *new = old).is_some());
        self.attachments.extend(kept);
    }
}

impl Booking {
    fn figure(&self, group: &str, name: &str) -> f64 {
        match (group, name) {
            ("time", "ai") => self.ai_minutes as f64,
            ("time", "real") => self.real_minutes as f64,
            ("token", "cread") => self.tokens.cache_read as f64,
            ("token", "cwrite") => self.tokens.cache_write as f64,
            ("token", "input") => self.tokens.input as f64,
            ("token", "output") => self.tokens.output as f64,
            ("cost", "ai") => amount(self.cost),
            _ => 0.0,
        }
    }
}

/// One figure that is no amount must not spoil the totals for good.
fn amount(figure: f64) -> f64 {
    if figure.is_finite() && figure > 0.0 { figure } else { 0.0 }
}
