//! The back end of a server, and the projects that requests have opened in it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::feed::Feeds;
use crate::net::{Admission, Problem};
use crate::store::{LocalStore, ManagedStore, Projects, Registration, check_project_id};
use crate::yaml;

const SUBSCRIBERS_PER_PROJECT: usize = 128;
const BACKLOG_BYTES: usize = 16 << 20;

/// Where a server keeps its tasks.
#[derive(Clone)]
pub enum Storage {
    /// A store for each project.
    Projects(Arc<dyn Projects>),
    /// One directory, which every project id reaches.
    Solo(LocalStore),
}

pub(super) struct Stores {
    storage: Storage,
    /// Only registered projects are here, so requests for made-up ones take no memory.
    opened: Mutex<HashMap<String, Arc<Opened>>>,
    /// The first id that reached a solo store.
    solo_id: OnceLock<String>,
    pub(super) admission: Admission,
}

/// What the requests for one project share.
pub(super) struct Opened {
    pub(super) store: Arc<dyn ManagedStore>,
    pub(super) feeds: Feeds,
    /// The writes of a task take turns at the queue that its id hashes to, so that they do not undo each other's work.
    pub(super) queues: [tokio::sync::Mutex<()>; 64],
}

impl Stores {
    pub(super) fn new(storage: Storage) -> Self {
        let admission = Admission::new(SUBSCRIBERS_PER_PROJECT, BACKLOG_BYTES);
        Self { storage, opened: Mutex::default(), solo_id: OnceLock::new(), admission }
    }

    /// The registered projects, sorted by id.
    pub(super) async fn list(&self) -> Result<Vec<(String, Registration)>, Problem> {
        let store = match &self.storage {
            Storage::Projects(projects) => return Ok(projects.list().await?),
            Storage::Solo(store) => store,
        };
        let file = store.dir().join("PROJECT.yaml");
        let recorded = || Some(yaml::parse(&file, &yaml::read_text(&file).ok()?).ok()?.get("id")?.as_str()?.to_owned());
        let id = recorded().or_else(|| self.solo_id.get().cloned()).unwrap_or_else(|| "project".to_owned());
        Ok(store.registration().await?.map(|registration| (id, registration)).into_iter().collect())
    }

    /// A project and what is registered for it now, which another process may have changed.
    pub(super) async fn open(&self, id: &str) -> Result<(Arc<Opened>, Option<Registration>), Problem> {
        check_project_id(id).map_err(Problem::invalid)?;
        let key = match self.storage {
            Storage::Projects(_) => id,
            Storage::Solo(_) => self.solo_id.get_or_init(|| id.to_owned()),
        };
        let known = self.opened().get(key).cloned();
        let opened = match (known, &self.storage) {
            (Some(known), _) => known,
            (None, Storage::Projects(projects)) => Opened::new(projects.open(id)?),
            (None, Storage::Solo(store)) => Opened::new(Arc::new(store.clone())),
        };
        let Some(registration) = opened.store.registration().await? else {
            self.opened().remove(key);
            return Ok((opened, None));
        };
        Ok((self.opened().entry(key.to_owned()).or_insert(opened).clone(), Some(registration)))
    }

    fn opened(&self) -> MutexGuard<'_, HashMap<String, Arc<Opened>>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Opened {
    fn new(store: Arc<dyn ManagedStore>) -> Arc<Self> {
        Arc::new(Self { store, feeds: Feeds::default(), queues: std::array::from_fn(|_| Default::default()) })
    }
}
