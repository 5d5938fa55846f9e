//! Saving the end of a job: its settling, its processing log and its usage, all in one write.

use std::time::Duration;

use super::Engine;
use super::claim::Claimed;
use super::settle::{Ending, Settled, Settling, warning};
use crate::log::{Log, PROCESSING_LOG_BYTES, count_lines, cut_notice};
use crate::store::StoreError;
use crate::task::{Attachment, Booking, Task, timestamp};

/// A job that has ended, and whose task is yet to be settled.
pub(super) struct Conclusion {
    pub(super) claimed: Claimed,
    pub(super) log: Log,
    ending: Ending,
    booking: Option<Booking>,
    /// The job's lines, unless the task has no room for them.
    lines: Option<String>,
    /// What the last save would have done, if it is unknown whether it happened.
    tried: Option<Settled>,
}

impl Conclusion {
    pub(super) fn new(claimed: Claimed, log: Log, ending: Ending, booking: Option<Booking>) -> Self {
        Self { lines: Some(log.processing_log()), claimed, log, ending, booking, tried: None }
    }

    /// Leaves the processing log out.
    pub(super) fn without_log(self) -> Self {
        Self { lines: None, ..self }
    }

    /// Tries to settle the task. After an error it is still claimed.
    pub(super) async fn save(&mut self, engine: &Engine) -> Result<Settled, StoreError> {
        let mut saved = self.write(engine).await;
        if let Err(StoreError::TooLarge(error)) = &saved {
            self.log.warning(format!("settling the task without its processing log and usage: {error}"));
            (self.lines, self.booking) = (None, None);
            saved = self.write(engine).await;
        }
        let id = &self.claimed.task.id;
        let settled = match saved {
            Ok(settled) => {
                engine.ledger.leave(id).await;
                settled.unwrap_or_else(|| warning("task vanished meanwhile".into()))
            }
            Err(StoreError::LeaseLost(_)) => {
                engine.ledger.disown(id);
                warning("task not settled: its lease was lost, so it is recovered and processed again".into())
            }
            Err(error) => return Err(error),
        };
        self.log.write(settled.level, &settled.message);
        Ok(settled)
    }

    /// Tries again with growing pauses, and one last time when `exit` is cancelled.
    pub(super) async fn keep_saving(
        &mut self,
        engine: &Engine,
        exit: &tokio_util::sync::CancellationToken,
    ) -> Option<Settled> {
        let mut pause = Duration::ZERO;
        loop {
            pause = (pause + Duration::from_secs(1)).min(Duration::from_secs(30));
            let is_last = exit.run_until_cancelled(tokio::time::sleep(pause)).await.is_none();
            match self.save(engine).await {
                Ok(settled) => return Some(settled),
                Err(error) if is_last => {
                    self.log.error(format!("task not settled, and left to the next start to recover: {error}"));
                    return None;
                }
                Err(_) => {}
            }
        }
    }

    async fn write(&mut self, engine: &Engine) -> Result<Option<Settled>, StoreError> {
        let Self { claimed, log, ending, booking, lines, tried } = self;
        let claim = engine.record_of(&claimed.before);
        let settling = Settling { definition: &engine.definition, lifecycle: engine.lifecycle, claim: &claim, ending };
        let edit = |task: &mut Task, _| {
            // The job's last line has its time and slot, so it shows that a save went through whose answer was lost.
            if let (Some(settled), Some(last)) = (&*tried, lines.as_ref().and_then(|lines| lines.lines().last()))
                && processing_log(task).is_some_and(|log| log.data().is_some_and(|data| data.contains(last)))
            {
                return settled.clone();
            }
            let settled = settling.apply(task, &claimed.task, &engine.ledger.run.id);
            if let Some(lines) = lines {
                append_log(task, &(lines.clone() + log.render(settled.level, &settled.message).as_str()));
            }
            if let Some(booking) = booking {
                task.book_usage(booking);
            }
            tried.insert(settled).clone()
        };
        engine.catalog.update(&claimed.task.id, engine.ledger.leases(), edit).await
    }
}

fn processing_log(task: &mut Task) -> Option<&mut Attachment> {
    task.attachments.iter_mut().rfind(|log| log.is("text/plain", Attachment::LOG_KIND) && log.data().is_some())
}

fn append_log(task: &mut Task, lines: &str) {
    let Some(log) = processing_log(task) else {
        return task.attachments.push(Attachment::new("text/plain", Attachment::LOG_KIND, None, newest(lines)));
    };
    let old = log.data().unwrap_or_default();
    let separator = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    log.set("Data", newest(&[old, separator, lines].concat()));
    log.set("Modified", timestamp());
}

/// The last lines that fit the limit.
fn newest(log: &str) -> String {
    let excess = log.len().saturating_sub(PROCESSING_LOG_BYTES);
    match memchr::memchr(b'\n', &log.as_bytes()[excess..]).filter(|_| excess > 0) {
        Some(end) => {
            let (cut, kept) = log.split_at(excess + end + 1);
            cut_notice(count_lines(cut)) + kept
        }
        None => log.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_notice_counts_the_lines_of_all_cuts() {
        let job = format!("{}\n", "x".repeat(999)).repeat(200);
        let log = (0..5).fold(String::new(), |log, _| newest(&(log + job.as_str())));
        assert!(log.starts_with(&cut_notice(1000 - (log.lines().count() - 1))), "{}", &log[..40]);
    }
}
