//! The environment variables that the library is handed. It never reads those of the process by itself.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Holds the token of the relay.
pub(crate) const RELAY_TOKEN: &str = "ASE_AGENT_RELAY_TOKEN";
/// Holds the URL of the task store server's database, which can have a password.
pub(crate) const SERVER_DATABASE: &str = "ASE_TASK_STORE_DATABASE";

/// A set of environment variables, cheap to clone. Child processes get exactly these.
#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<Variables>,
    /// The variables that the process had at first, if later changes to them are to count.
    origin: Option<Arc<Vec<(OsString, OsString)>>>,
}

type Variables = BTreeMap<OsString, OsString>;

impl Environment {
    /// The variables of this process, as they are now.
    pub fn of_process() -> Self {
        std::env::vars_os().collect()
    }

    /// The variables of this process. Child processes also get what a script has since done to `process.env`, as
    /// they do under Node.js, except for variables that were replaced or removed here.
    pub fn following_process() -> Self {
        let origin: Vec<_> = std::env::vars_os().collect();
        Self { variables: Arc::new(origin.iter().cloned().collect()), origin: Some(origin.into()) }
    }

    /// The variables for a child process that starts now.
    pub(crate) fn current(&self) -> Self {
        let mut current = Self { variables: self.variables.clone(), origin: None };
        let Some(origin) = &self.origin else { return current };
        let now: Vec<_> = std::env::vars_os().collect();
        if now == **origin {
            return current;
        }
        let [now, origin] = [&now, &**origin].map(|list| list.iter().cloned().collect::<Variables>());
        let changed = now.keys().chain(origin.keys()).filter(|name| now.get(*name) != origin.get(*name));
        for name in changed.filter(|name| self.variables.get(*name) == origin.get(*name)) {
            let variables = Arc::make_mut(&mut current.variables);
            match now.get(name) {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
        current
    }

    /// The value of a variable. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(OsStr::new(name))?.to_str().filter(|value| !value.is_empty())
    }

    /// These variables, with one added or replaced.
    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let (name, value) = (name.into(), value.into());
        if self.variables.get(&name) != Some(&value) {
            Arc::make_mut(&mut self.variables).insert(name, value);
        }
        self
    }

    /// These variables, less one.
    pub fn without(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.variables).remove(OsStr::new(name));
        self
    }

    /// All names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.variables.iter()
    }

    /// Looks a program up as a shell in `dir` would.
    pub(crate) fn find_program(&self, program: impl AsRef<OsStr>, dir: &Path) -> Option<PathBuf> {
        which::which_in(program, Some(self.get("PATH").unwrap_or("/usr/bin:/bin")), dir).ok()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { variables: Arc::new(variables.collect()), origin: None }
    }
}

/// Shows the names only, because values are often secrets.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.variables.keys()).finish()
    }
}
