//! What is wrong with a definition, and how that is shown.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use super::Origin;
use crate::text::shorten;

/// Why a definition was refused: all its faults, not just the first.
#[derive(Clone, Debug, thiserror::Error)]
pub struct DefinitionError(pub(crate) Vec<Fault>);

/// One thing that is wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// The option, without dashes. What concerns a file as a whole is filed under `definition`.
    pub option: String,
    /// What is wrong.
    pub message: String,
    /// What to try.
    pub hint: Option<String>,
    /// For an error in a script: its excerpt and stack.
    pub details: Option<String>,
    /// Where the value was given.
    pub origin: Origin,
}

/// A fault before it is known where it is.
#[derive(Debug)]
pub(super) struct Problem {
    pub(super) message: String,
    hint: Option<String>,
}

/// The search ends at about this many faults. More would bury the first ones, and each suggestion takes time.
pub(super) const MAX_FAULTS: usize = 100;

impl DefinitionError {
    /// The faults; there is at least one.
    pub fn faults(&self) -> &[Fault] {
        &self.0
    }

    /// All faults with their excerpts and hints, with or without terminal colours.
    pub fn render(&self, styled: bool) -> String {
        let renderer = if styled { Renderer::styled() } else { Renderer::plain() };
        let mut reports: Vec<_> = self.0.iter().take(MAX_FAULTS).map(|fault| fault.render(&renderer)).collect();
        if self.0.len() >= MAX_FAULTS {
            reports.push(format!("only the first {MAX_FAULTS} faults are shown"));
        }
        reports.join("\n\n")
    }
}

impl fmt::Display for DefinitionError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(false))
    }
}

impl From<Fault> for DefinitionError {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

impl Fault {
    fn title(&self) -> String {
        // These keys of a file have no counterpart on the command line.
        match self.option.as_str() {
            key @ ("agents" | "skills" | "hooks" | "followup") => format!("key \"{key}\": {}", self.message),
            option => format!("option \"--{option}\": {}", self.message),
        }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(self.title()));
        if let Some(file) = self.origin.file() {
            let path = file.to_string_lossy();
            group = match self.origin.excerpt() {
                Some((number, line, marked)) => {
                    let snippet = Snippet::source(line).path(path).line_start(number);
                    group.element(snippet.annotation(AnnotationKind::Primary.span(marked)))
                }
                None => group.element(annotate_snippets::Origin::path(path)),
            };
        }
        let report = renderer.render(&[group.elements(self.hint.iter().map(|hint| Level::HELP.message(hint)))]);
        self.details.iter().fold(report, |report, details| format!("{report}\n{details}"))
    }
}

/// One line: the place, the option, the message and the hint.
impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.origin.file().is_some() {
            write!(formatter, "{}: ", self.origin)?;
        }
        formatter.write_str(&self.title())?;
        self.hint.iter().try_for_each(|hint| write!(formatter, "; {hint}"))
    }
}

impl Problem {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// The text is not of the form that `rule` describes.
    pub(super) fn invalid(text: &str, rule: &str) -> Self {
        Self::new(format!("expected {rule}, found {:?}", shorten(text, 80)))
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn meant(self, word: &str) -> Self {
        self.hint(format!("did you mean \"{word}\"?"))
    }

    /// Hints at the known word that is closest to `given`, if one is close.
    pub(super) fn suggest(self, given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        match closest(given, known) {
            Some(word) => self.meant(word.as_ref()),
            None => self,
        }
    }

    /// The one of `choices` that has this name.
    pub(super) fn choose<T: Copy, N: AsRef<str>>(
        what: &str,
        given: &str,
        choices: impl IntoIterator<Item = T> + Clone,
        name: impl Fn(T) -> N,
    ) -> Result<T, Self> {
        let found = choices.clone().into_iter().find(|choice| name(*choice).as_ref() == given);
        found.ok_or_else(|| Self::unknown(what, given, choices.into_iter().map(name)))
    }

    /// The word is none of the known ones, which are few enough to list.
    pub(super) fn unknown(what: &str, given: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: Vec<_> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let message = format!("unknown {what} {:?} (expected one of: {})", shorten(given, 80), names.join(", "));
        Self::new(message).suggest(given, names)
    }

    pub(super) fn at(self, option: &str, origin: &Origin) -> Fault {
        let Self { message, hint } = self;
        Fault { option: option.to_owned(), message, hint, details: None, origin: origin.clone() }
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

/// The known word that `given` is most likely a slip for. Letter case does not count.
pub(crate) fn closest<T: AsRef<str>>(given: &str, known: impl IntoIterator<Item = T>) -> Option<T> {
    let given = shorten(given, 80).to_lowercase();
    let distance = |word: &T| strsim::osa_distance(&given, &shorten(word.as_ref(), 80).to_lowercase());
    let measured = known.into_iter().map(|word| (distance(&word), word));
    let (distance, word) = measured.min_by_key(|(distance, _)| *distance)?;
    (distance <= given.len().div_ceil(3) && distance < given.len()).then_some(word)
}
