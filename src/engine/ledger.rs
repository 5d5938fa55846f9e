//! What this run has claimed, kept where others find it if the run dies: in its record, and in the store's leases.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::locked;
use super::runs::{Run, Runs};
use crate::definition::Definition;
use crate::process::Identity;
use crate::store::{Claim, Leases, StoreError, TaskStore};
use crate::task::TaskId;

pub(super) struct Ledger {
    pub(super) run: RunName,
    /// Absent in a dry run.
    pub(super) runs: Option<Runs>,
    /// Made at the first claim, so that an agent without work writes nothing.
    files: Mutex<Option<Run>>,
    leases: Option<Box<dyn Leases>>,
    /// Claims of this run that no job looks after, and that recovery is to repair.
    abandoned: Mutex<HashMap<TaskId, Claim>>,
}

/// How a running request names the run that processes it.
pub(super) struct RunName {
    pub(super) id: String,
    pub(super) host: String,
    /// Stands for the machine and the state directory, and so for those who can tell whether the run is alive.
    pub(super) owner: String,
}

impl Ledger {
    /// A ledger that records nothing.
    pub(super) fn unrecorded(state_dir: &Path) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        let owner = short_hash(&format!("{host}\n{}", state_dir.display()));
        let run = RunName { id: uuid::Uuid::new_v4().to_string(), host, owner };
        Self { run, runs: None, files: Mutex::default(), leases: None, abandoned: Mutex::default() }
    }

    pub(super) async fn open(
        definition: &Definition,
        store: &dyn TaskStore,
        state_dir: &Path,
    ) -> Result<Self, StoreError> {
        let ledger = Self::unrecorded(state_dir);
        let tag = &definition.agent.tag;
        let runs = Runs::new(state_dir, &definition.runs_folder, &short_hash(&store.key()), tag, &ledger.run.host);
        std::fs::create_dir_all(&runs.folder).map_err(|error| unwritable(&runs.folder, &error))?;
        let leases = store.leases(&ledger.run.id, tag).await?;
        Ok(Self { runs: Some(runs), leases, ..ledger })
    }

    pub(super) fn leases(&self) -> Option<&dyn Leases> {
        self.leases.as_deref()
    }

    /// Records a claim that is about to be saved. `false` means that the task is not to be had: this run still has a
    /// claim on it, another has its lease or, if `exclusive`, another run of this machine has recorded one.
    pub(super) async fn enter(&self, task: &TaskId, claim: &Claim, exclusive: bool) -> Result<bool, StoreError> {
        let Some(runs) = &self.runs else { return Ok(true) };
        if self.has(task) {
            return Ok(false);
        }
        if let Some(leases) = &self.leases
            && !leases.acquire(task, claim).await.inspect_err(|_| self.abandon(task, claim.clone()))?
        {
            return Ok(false);
        }
        let entered = self.record(runs, task, claim, exclusive).map_err(|error| unwritable(&runs.folder, &error));
        if !matches!(entered, Ok(true)) {
            self.leave(task).await;
        }
        entered
    }

    fn record(&self, runs: &Runs, task: &TaskId, claim: &Claim, exclusive: bool) -> io::Result<bool> {
        let mut files = locked(&self.files);
        let run = match &mut *files {
            Some(run) => run,
            None => files.insert(runs.begin(&self.run.id)?),
        };
        let turn = exclusive.then(|| runs.exclusively()).transpose()?;
        if turn.is_some() && runs.is_held(task, &self.run.id, false) {
            return Ok(false);
        }
        run.record.claims.insert(task.clone(), claim.clone());
        // Only the claim of a phase cannot be undone from the task alone, and a lease is durable by itself.
        run.write(claim.status.is_some() && self.leases.is_none()).map(|()| true)
    }

    /// Corrects a claim, when the task turned out to have another status or assignee.
    pub(super) async fn amend(&self, task: &TaskId, claim: &Claim) {
        self.change(|run| drop(run.record.claims.insert(task.clone(), claim.clone())));
        if let Some(leases) = &self.leases
            && let Err(error) = leases.acquire(task, claim).await
        {
            tracing::debug!("cannot amend the lease on task \"{task}\": {error}");
        }
    }

    /// Notes the process group that a job has started, for recovery to end.
    pub(super) fn note_group(&self, task: &TaskId, pid: u32) {
        if let Some(group) = Identity::of(pid) {
            self.change(|run| drop(run.record.groups.insert(task.clone(), group)));
        }
    }

    /// Forgets a claim that is settled, or that never came about.
    pub(super) async fn leave(&self, task: &TaskId) {
        let released = match &self.leases {
            Some(leases) => leases.release(task).await.is_ok(),
            None => true,
        };
        let claim = self.disown(task);
        if let Some(claim) = claim.filter(|_| !released) {
            self.abandon(task, claim);
        }
    }

    /// Forgets a claim without releasing its lease, which is for another run to adopt.
    pub(super) fn disown(&self, task: &TaskId) -> Option<Claim> {
        let mut claim = locked(&self.abandoned).remove(task);
        self.change(|run| {
            claim = run.record.claims.remove(task).or(claim.take());
            run.record.groups.remove(task);
            run.record.abandoned.remove(task);
        });
        claim
    }

    /// Hands a claim to recovery.
    pub(super) fn abandon(&self, task: &TaskId, claim: Claim) {
        self.change(|run| _ = run.record.abandoned.insert(task.clone()));
        locked(&self.abandoned).insert(task.clone(), claim);
    }

    pub(super) fn abandoned(&self) -> Vec<(TaskId, Claim)> {
        locked(&self.abandoned).iter().map(|(task, claim)| (task.clone(), claim.clone())).collect()
    }

    /// Whether a job or the recovery of this run is concerned with the task.
    pub(super) fn has(&self, task: &TaskId) -> bool {
        locked(&self.abandoned).contains_key(task)
            || locked(&self.files).as_ref().is_some_and(|run| run.record.claims.contains_key(task))
    }

    pub(super) fn is_held_by_another(&self, task: &TaskId) -> bool {
        let abandoned = locked(&self.abandoned).contains_key(task);
        self.leases.is_none() && self.runs.as_ref().is_some_and(|runs| runs.is_held(task, &self.run.id, abandoned))
    }

    /// Waits until the lease on a task is in doubt, which never happens without leases.
    pub(super) async fn lost(&self, task: &TaskId) {
        match &self.leases {
            Some(leases) => leases.lost(task).await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn touch(&self) {
        if let Some(Err(error)) = locked(&self.files).as_ref().map(Run::touch) {
            tracing::debug!("cannot refresh the run lock: {error}");
        }
    }

    pub(super) fn close(&self) {
        if let Some(run) = locked(&self.files).take() {
            run.end();
        }
    }

    /// Edits the record. A failure to write it is borne: recovery checks each claim against its task.
    fn change(&self, edit: impl FnOnce(&mut Run)) {
        if let Some(run) = &mut *locked(&self.files) {
            edit(run);
            if let Err(error) = run.write(false) {
                tracing::warn!("cannot write the record of run {}: {error}", run.id);
            }
        }
    }
}

fn short_hash(text: &str) -> String {
    use sha1::Digest;
    format!("{:x}", sha1::Sha1::digest(text))[..12].to_owned()
}

fn unwritable(folder: &Path, error: &io::Error) -> StoreError {
    StoreError::Unavailable(format!("cannot record the run in \"{}\": {error}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn of_two_runs_that_doubt_their_claims_on_a_task_exactly_one_repairs_it() {
        let (state, task) = (tempfile::tempdir().unwrap(), "t".parse().unwrap());
        let claim = Claim { name: "w".into(), tag: "ase-agent-w".into(), assignee: String::new(), status: None };
        let ledgers = [(); 2].map(|()| {
            let ledger = Ledger::unrecorded(state.path());
            let runs = Runs::new(state.path(), "agent-tag-w", "store", &claim.tag, &ledger.run.host);
            Ledger { runs: Some(runs), ..ledger }
        });
        let waiting = || ledgers.iter().filter(|ledger| ledger.is_held_by_another(&task)).count();
        for ledger in &ledgers {
            assert!(ledger.enter(&task, &claim, false).await.unwrap());
        }
        ledgers[0].abandon(&task, claim.clone());
        assert_eq!(waiting(), 2);
        ledgers[1].abandon(&task, claim.clone());
        assert_eq!(waiting(), 1);
    }
}
