//! The state file of a supervisor, and the members that one leaves behind when it is killed.

use std::path::PathBuf;
use std::time::Duration;

use futures::future::try_join_all;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::RELAY;
use crate::process::Identity;
use crate::process::daemon::{self, StopError};

const RELAY_STOP_LIMIT: Duration = Duration::from_secs(5);

/// What `.ase/agent/fleet.yaml` holds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct State {
    #[serde(flatten)]
    pub(crate) supervisor: Identity,
    #[serde(default)]
    pub(crate) config: PathBuf,
    /// Whether all members have come up once.
    #[serde(default)]
    pub(crate) ready: bool,
    #[serde(default)]
    pub(crate) members: IndexMap<String, MemberState>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MemberState {
    pub(crate) kind: String,
    #[serde(flatten)]
    presence: Presence,
    #[serde(default)]
    pub(crate) restarts: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Presence {
    Up(Identity),
    Down {
        pid: (),
        #[serde(default)]
        start: String,
    },
}

impl State {
    /// Stops the members that outlived their supervisor. The relay goes last, so that the agents can sign off.
    pub(crate) async fn stop_orphans(&self) -> Result<(), StopError> {
        for (is_relay, limit) in [(false, daemon::STOP_LIMIT), (true, RELAY_STOP_LIMIT)] {
            let members = self.members.iter().filter(|(_, member)| (member.kind == RELAY) == is_relay);
            // Without a start time, the id may be someone else's by now.
            let is_orphan = |process: &&Identity| !process.start.is_empty() && process.is_alive();
            let orphans = members.filter_map(|(name, member)| Some((name, member.process().filter(is_orphan)?)));
            try_join_all(orphans.map(|(name, process)| {
                tracing::warn!("fleet: stopping orphaned member \"{name}\" (pid {})", process.pid);
                daemon::stop(process.pid, limit)
            }))
            .await?;
        }
        Ok(())
    }
}

impl MemberState {
    pub(super) fn new(kind: &str, process: Option<Identity>, restarts: u64) -> Self {
        let presence = process.map_or(Presence::Down { pid: (), start: String::new() }, Presence::Up);
        Self { kind: kind.to_owned(), presence, restarts }
    }

    /// Its process, unless it awaits its restart.
    pub(crate) fn process(&self) -> Option<&Identity> {
        match &self.presence {
            Presence::Up(process) => Some(process),
            Presence::Down { .. } => None,
        }
    }
}
