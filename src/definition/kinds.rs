//! The kinds of agent that a project has. Finding them reads only the names of files.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use clap::{Arg, ArgMatches};
use indexmap::IndexMap;
use serde::Serialize;

use super::builtin::{self, BuiltinKind};
use super::fault::Problem;
use super::{DefinitionError, Origin, Source, arguments};
use crate::text::is_word;

/// The extensions of definition files. Of two files of one kind in a folder, that with the earlier one counts.
pub(super) const EXTENSIONS: [&str; 7] = ["yaml", "yml", "ts", "mts", "js", "mjs", "cjs"];

pub(super) const ADHOC: &str = "adhoc";
/// The commands whose process files lie among those of the agents.
const SERVICES: [&str; 2] = ["relay", "fleet"];
pub(super) const NAME_RULE: &str = "at most 64 letters, digits, \"_\" and \"-\"";

/// All kinds, by name. The default has only the built-in ones and `adhoc`.
#[derive(Clone, Debug)]
pub struct Kinds {
    kinds: IndexMap<String, Kind>,
    warnings: Vec<String>,
}

/// What `ase agent <kind>` stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kind {
    /// Its name, which is also the default name of its agents.
    pub name: String,
    /// Who provides it.
    pub origin: KindOrigin,
    /// Its definition file, if it is the project's or the user's.
    pub file: Option<PathBuf>,
    /// The kinds of the same name that it hides, the nearest first.
    pub shadows: Vec<Kind>,
}

/// Who provides a kind. An earlier one shadows a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KindOrigin {
    /// A file in the project's `.ase/agents`.
    Project,
    /// A file in `agents` of the user's configuration directory.
    User,
    /// This program.
    Builtin,
}

impl Kinds {
    /// The built-in kinds, and those of the user and the project. No definition is read or run.
    pub fn discover(project_root: Option<&Path>, user_config_dir: Option<&Path>) -> Self {
        let mut kinds = Self::default();
        if let Some(dir) = user_config_dir {
            kinds.scan(&dir.join("agents"), KindOrigin::User);
        }
        if let Some(root) = project_root {
            kinds.scan(&Self::project_dir(root), KindOrigin::Project);
        }
        kinds.kinds.sort_by_key(|_, kind| kind.origin);
        kinds
    }

    /// The folder of a project's definition files.
    pub fn project_dir(project_root: &Path) -> PathBuf {
        project_root.join(".ase/agents")
    }

    /// The kind of this name.
    pub fn get(&self, name: &str) -> Option<&Kind> {
        self.kinds.get(name)
    }

    /// All kinds: the project's, the user's, the built-in ones and `adhoc`.
    pub fn iter(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.values()
    }

    /// Why files were skipped.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Checks the name of an agent of a kind. It names files, so check it before any of them is touched.
    pub fn check_name(&self, kind: &str, name: &str) -> Result<(), DefinitionError> {
        let problem = if !is_name(name) {
            malformed_name(name)
        } else if SERVICES.contains(&name) {
            format!("the name {name:?} is reserved").into()
        } else if name != kind && self.kinds.contains_key(name) {
            let problem = Problem::new(format!("the name {name:?} is that of another kind of agent"));
            problem.hint(format!("to act as that assignee, use --assign-name {name}"))
        } else {
            return Ok(());
        };
        Err(problem.at("name", &Origin::COMMAND_LINE).into())
    }

    /// Why a definition file cannot have this name, if so.
    pub(crate) fn refuse_kind_name(name: &str) -> Option<String> {
        let reserved = (name == ADHOC || SERVICES.contains(&name)).then(|| format!("the name {name:?} is reserved"));
        reserved.or_else(|| (!is_name(name)).then(|| malformed_name(name).message))
    }

    fn scan(&mut self, dir: &Path, origin: KindOrigin) {
        let entries = match fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return,
            Err(error) => return self.warnings.push(format!("cannot list \"{}\": {error}", dir.display())),
        };
        let files = entries.flatten().map(|entry| entry.path()).filter_map(|file| {
            let (rank, name) = (extension_rank(&file)?, file.file_stem()?.to_string_lossy().into_owned());
            // Type declarations are for the editor.
            (!name.ends_with(".d") && !file.is_dir()).then_some((name, rank, file))
        });
        let mut files: Vec<_> = files.collect();
        files.sort();
        for (name, _, file) in files {
            let earlier =
                self.kinds.get(&name).filter(|kind| kind.origin == origin).and_then(|kind| kind.file.as_ref());
            let repeated = earlier.map(|earlier| format!("\"{}\" defines the same kind", earlier.display()));
            if let Some(reason) = Self::refuse_kind_name(&name).or(repeated) {
                self.warnings.push(format!("skipped the definition file \"{}\": {reason}", file.display()));
                continue;
            }
            let mut shadows = Vec::new();
            if let Some(mut hidden) = self.kinds.shift_remove(&name) {
                shadows = std::mem::take(&mut hidden.shadows);
                shadows.insert(0, hidden);
            }
            self.kinds.insert(name.clone(), Kind { name, origin, file: Some(file), shadows });
        }
    }
}

impl Default for Kinds {
    fn default() -> Self {
        let kinds = builtin::KINDS.iter().map(|kind| kind.name).chain([ADHOC]).map(|name| {
            let kind = Kind { name: name.to_owned(), origin: KindOrigin::Builtin, file: None, shadows: Vec::new() };
            (name.to_owned(), kind)
        });
        Self { kinds: kinds.collect(), warnings: Vec::new() }
    }
}

impl Kind {
    /// One line for a list of commands.
    pub fn summary(&self) -> String {
        match (&self.file, self.builtin()) {
            (Some(file), _) => format!("The {}'s {}", self.origin, file.file_name().unwrap_or_default().display()),
            (None, Some(kind)) => kind.summary.to_owned(),
            (None, None) => "An agent that is defined by its options".to_owned(),
        }
    }

    /// The modes of a built-in kind, the default first.
    pub fn modes(&self) -> Vec<&'static str> {
        self.builtin().into_iter().flat_map(BuiltinKind::mode_names).collect()
    }

    /// Whether it has the options `--repo` and `--tempdir`.
    pub fn has_checkout(&self) -> bool {
        self.builtin().is_none_or(|kind| kind.has_checkout)
    }

    /// The flags that decide its definition: `--definition` or `--mode` if it has one, and those of all options.
    #[doc(hidden)]
    pub fn arguments(&self) -> Vec<Arg> {
        let own = match self.modes().as_slice() {
            [] if self.file.is_none() => {
                let help = "The definition to start from: a file, or builtin:<kind>[-<mode>]";
                let argument = Arg::new("definition").short('D').long("definition").value_name("FILE").help(help);
                Some(argument.value_parser(clap::value_parser!(PathBuf)).overrides_with("definition"))
            }
            modes @ [default, _, ..] => {
                let help = format!("Which of its definitions to run [{}] [default: {default}]", modes.join("|"));
                Some(Arg::new("mode").short('m').long("mode").value_name("MODE").help(help).overrides_with("mode"))
            }
            _ => None,
        };
        own.map(|argument| argument.help_heading("Definition")).into_iter().chain(arguments()).collect()
    }

    /// What to load for a command that has this kind's [`arguments`](Self::arguments).
    #[doc(hidden)]
    pub fn source(&self, matches: &ArgMatches) -> Source {
        match (&self.file, self.builtin()) {
            (Some(file), _) => Source::File(file.clone()),
            (None, Some(_)) => {
                Source::Builtin { kind: self.name.clone(), mode: matches.try_get_one("mode").ok().flatten().cloned() }
            }
            (None, None) => Source::Adhoc(matches.try_get_one("definition").ok().flatten().cloned()),
        }
    }

    pub(crate) fn is_script(&self) -> bool {
        self.file.as_deref().is_some_and(|file| !is_yaml(file))
    }

    fn builtin(&self) -> Option<&'static BuiltinKind> {
        BuiltinKind::named(&self.name).filter(|_| self.file.is_none())
    }
}

impl fmt::Display for KindOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Project => "project",
            Self::User => "user",
            Self::Builtin => "built-in",
        })
    }
}

/// The position of the file's extension, in any letter case, among the [`EXTENSIONS`].
pub(super) fn extension_rank(file: &Path) -> Option<usize> {
    let extension = file.extension()?;
    EXTENSIONS.iter().position(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn is_yaml(file: &Path) -> bool {
    extension_rank(file).is_some_and(|rank| matches!(EXTENSIONS[rank], "yaml" | "yml"))
}

/// Whether the text can name a kind, an agent or a parameter.
pub(super) fn is_name(text: &str) -> bool {
    text.len() <= 64 && is_word(text, |c| c.is_ascii_alphanumeric(), |c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn malformed_name(name: &str) -> Problem {
    Problem::invalid(name, &format!("a name of {NAME_RULE}, a letter or digit first"))
}
