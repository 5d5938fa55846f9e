//! A configured value with its source, which decides how far it is trusted.

use std::fmt;

/// A value, and where it was given.
#[derive(Clone, PartialEq, Eq)]
pub struct Setting<T> {
    /// What was given.
    pub value: T,
    /// Who gave it.
    pub scope: Scope,
    /// The place for a message: `file:line:column: key`, or the name of an option or variable.
    pub origin: String,
}

/// The sources of settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Nobody gave a value.
    Default,
    /// `config.yaml` in the user's configuration directory.
    User,
    /// The project's `.ase/config.yaml`, which may have come with a clone.
    Project,
    /// `override.yaml` in `$ASE_CONFIG_DIR`.
    Override,
    /// The command line, the environment or the embedding program.
    Caller,
}

impl<T> Setting<T> {
    /// A value from the command line, the environment or the embedding program. `origin` names it in messages.
    pub fn given(value: impl Into<T>, origin: impl Into<String>) -> Self {
        Self { value: value.into(), scope: Scope::Caller, origin: origin.into() }
    }
}

impl Scope {
    /// Whether the user, rather than the author of a project, chose the value.
    pub fn is_trusted(self) -> bool {
        self != Self::Project
    }
}

/// Leaves the value out, because it is often a secret.
impl<T> fmt::Debug for Setting<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Setting")
            .field("scope", &self.scope)
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
