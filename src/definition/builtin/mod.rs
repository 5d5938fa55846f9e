//! The built-in definitions: YAML files in this folder, and native hooks.

use super::fault::Problem;
use crate::hooks::builtin::BuiltinHooks;

/// What names a built-in definition in place of a file.
pub(super) const PREFIX: &str = "builtin:";

/// A command such as `ase agent implementer`.
pub(super) struct BuiltinKind {
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    /// Whether it has `--repo` and `--tempdir`.
    pub(super) has_checkout: bool,
    /// The default first.
    modes: &'static [Builtin],
}

/// One mode of a kind.
pub(super) struct Builtin {
    pub(super) kind: &'static str,
    pub(super) mode: &'static str,
    pub(super) yaml: &'static str,
    pub(super) hooks: Option<BuiltinHooks>,
}

macro_rules! kinds {
    ($($kind:literal, checkout: $checkout:literal, $summary:literal, { $($mode:literal: $hooks:expr),* })*) => {
        pub(super) const KINDS: &[BuiltinKind] = &[$(BuiltinKind {
            name: $kind,
            summary: $summary,
            has_checkout: $checkout,
            modes: &[$(Builtin {
                kind: $kind,
                mode: $mode,
                yaml: include_str!(concat!($kind, "-", $mode, ".yaml")),
                hooks: $hooks,
            }),*],
        }),*];
    };
}

kinds! {
    "rebooter", checkout: false, "Writes the plans assigned to it afresh", { "reboot": None }
    "condenser", checkout: false, "Shortens the plans assigned to it", { "condense": None }
    "griller", checkout: false, "Questions the plans assigned to it and closes their gaps", { "grill": None }
    "researcher", checkout: true, "Researches a task and attaches the findings", { "phase": None, "request": None }
    "estimator", checkout: false, "Estimates the effort of tasks", {
        "phase": Some(BuiltinHooks::EstimatorPhase),
        "request": Some(BuiltinHooks::EstimatorRequest)
    }
    "editor", checkout: true, "Changes a plan as an edit request asks", { "edit": None }
    "implementer", checkout: true, "Implements planned tasks, or drafts their changes", {
        "implement": Some(BuiltinHooks::Implementer),
        "draft": Some(BuiltinHooks::Drafter)
    }
    "qualifier", checkout: true, "Reviews implemented tasks", { "judge": None, "qualify": None }
    "integrator", checkout: true, "Integrates qualified tasks into their target", {
        "squash": None,
        "merge": None,
        "rebase": None
    }
}

/// The full name of a built-in definition, or why there is none of this name.
pub(crate) fn builtin_reference(reference: &str) -> Result<String, String> {
    let named =
        Builtin::named(reference).or_else(|problem| Builtin::named(&format!("{PREFIX}{reference}")).or(Err(problem)));
    named.map(Builtin::reference).map_err(|problem| problem.message)
}

/// The full references of all built-in definitions.
pub(crate) fn builtin_references() -> impl Iterator<Item = String> {
    Builtin::all().map(Builtin::reference)
}

impl BuiltinKind {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name)
    }

    pub(super) fn mode_names(&self) -> impl Iterator<Item = &'static str> {
        self.modes.iter().map(|builtin| builtin.mode)
    }

    pub(super) fn mode(&self, mode: Option<&str>) -> Result<&'static Builtin, Problem> {
        mode.map_or(Ok(&self.modes[0]), |mode| Problem::choose("mode", mode, self.modes, |builtin| builtin.mode))
    }
}

impl Builtin {
    pub(super) fn all() -> impl Iterator<Item = &'static Self> + Clone {
        KINDS.iter().flat_map(|kind| kind.modes)
    }

    /// The definition that `builtin:<kind>-<mode>` or `builtin:<kind>` stands for.
    pub(super) fn named(reference: &str) -> Result<&'static Self, Problem> {
        match reference.strip_prefix(PREFIX).and_then(BuiltinKind::named) {
            Some(kind) => kind.mode(None),
            None => Problem::choose("built-in definition", reference, Self::all(), Self::reference),
        }
    }

    pub(super) fn reference(&self) -> String {
        format!("{PREFIX}{}-{}", self.kind, self.mode)
    }
}
