//! Id schemes, which steer how new ids are chosen. A store takes ids of any form.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::TaskId;
use crate::text::is_word;

/// The id that commands use when none is given. It is never allocated.
pub(crate) const DEFAULT_ID: &str = "default";

/// A valid id scheme: `slug[:<words>]`, `seq[:<template>]` or `any`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdScheme {
    text: String,
    rule: Rule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rule {
    Slug { words: usize },
    Sequence { prefix: String, width: usize, suffix: String },
    Any,
}

/// What a new id is derived from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IdRequest {
    /// The title of the task, or empty.
    pub title: String,
    /// The id that is wished for, or empty. Only the scheme `any` heeds it.
    pub proposal: String,
    /// Ids to avoid besides those of the stored tasks.
    pub taken: Vec<TaskId>,
}

impl IdScheme {
    /// The regular expression for the ids that conform.
    pub fn pattern(&self) -> String {
        match &self.rule {
            Rule::Slug { words } => format!("^[a-z][a-z0-9]*(?:-[a-z0-9]+){{0,{}}}(?:-[0-9]+)?$", words - 1),
            Rule::Sequence { prefix, width: 0 | 1, suffix } => format!("^{prefix}([0-9]+){suffix}$"),
            Rule::Sequence { prefix, width, suffix } => format!("^{prefix}([0-9]{{{width},}}){suffix}$"),
            Rule::Any => "^[A-Za-z0-9#][A-Za-z0-9#_-]*$".into(),
        }
    }

    /// Whether the scheme could have chosen this id.
    pub fn conforms(&self, id: &TaskId) -> bool {
        id.as_str() == DEFAULT_ID
            || regex::Regex::new(&self.pattern()).is_ok_and(|pattern| pattern.is_match(id.as_str()))
    }

    /// The number in an id that conforms to a `seq` scheme.
    pub(crate) fn number(&self, id: &TaskId) -> Option<u64> {
        let Rule::Sequence { prefix, width, suffix } = &self.rule else { return None };
        let digits = id.as_str().strip_prefix(prefix)?.strip_suffix(suffix)?;
        // Larger numbers are not exact in the JSON and YAML of other implementations.
        digits.parse().ok().filter(|number| digits.len() >= *width && *number < 1 << 53)
    }

    /// The id of this number under a `seq` scheme.
    pub(crate) fn numbered(&self, number: u64) -> Option<TaskId> {
        let Rule::Sequence { prefix, width, suffix } = &self.rule else { return None };
        format!("{prefix}{number:0width$}{suffix}").parse().ok()
    }

    /// An id that is neither `stored` nor taken and, under `seq`, above `mark`. The error says why there is none.
    pub(crate) fn next<'a>(
        &self,
        request: &'a IdRequest,
        stored: impl Iterator<Item = &'a TaskId>,
        mark: u64,
    ) -> Result<TaskId, String> {
        let taken = stored.chain(&request.taken);
        let stem = match self.rule {
            Rule::Sequence { .. } => {
                let highest = taken.filter_map(|id| self.number(id)).fold(mark, u64::max);
                return self
                    .numbered(highest.saturating_add(1))
                    .ok_or_else(|| format!("scheme \"{self}\" gives no id"));
            }
            Rule::Slug { words } => slug(&request.title, words),
            Rule::Any => clean(&request.proposal).or_else(|| slug(&request.title, 2)),
        };
        let stem = stem.ok_or_else(|| {
            format!("cannot derive an id from the title {:?}: it has no word that begins with a letter", request.title)
        })?;
        let taken: HashSet<_> = taken.map(TaskId::as_str).chain([DEFAULT_ID]).collect();
        let (mut id, mut count) = (stem.clone(), 1);
        while taken.contains(id.as_str()) {
            count += 1;
            id = format!("{stem}-{count}");
        }
        id.parse().map_err(|error: super::InvalidId| error.to_string())
    }
}

impl Default for IdScheme {
    fn default() -> Self {
        Self { text: "slug".into(), rule: Rule::Slug { words: 2 } }
    }
}

impl FromStr for IdScheme {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rule = match text.split_once(':') {
            None if text == "slug" => Some(Rule::Slug { words: 2 }),
            None if text == "seq" => sequence("%d"),
            None if text == "any" => Some(Rule::Any),
            Some(("slug", words)) => small_number(words).map(|words| Rule::Slug { words }),
            Some(("seq", template)) => sequence(template),
            _ => None,
        };
        rule.map(|rule| Self { text: text.to_owned(), rule }).ok_or_else(|| {
            format!(
                "{text:?} is no id scheme (expected \"slug\", \"slug:<1 to 16 words>\", \"seq\", \
                 \"seq:<template>\" such as \"seq:#%d\" or \"seq:T-%03d\", or \"any\")"
            )
        })
    }
}

impl fmt::Display for IdScheme {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

fn small_number(text: &str) -> Option<usize> {
    text.parse().ok().filter(|number| (1..=16).contains(number) && !text.starts_with('+'))
}

fn sequence(template: &str) -> Option<Rule> {
    let (prefix, rest) = template.split_once('%')?;
    let (width, suffix) = rest.split_once('d')?;
    let width = if width.is_empty() { 0 } else { small_number(width.strip_prefix('0')?)? };
    let allowed = |c: char| c.is_ascii_alphabetic() || "#_-".contains(c);
    let is_valid = (prefix.is_empty() || is_word(prefix, |c| c.is_ascii_alphabetic() || c == '#', allowed))
        && suffix.chars().all(allowed);
    is_valid.then(|| Rule::Sequence { prefix: prefix.into(), width, suffix: suffix.into() })
}

fn slug(title: &str, words: usize) -> Option<String> {
    let plain = title.nfkd().filter(|c| !is_combining_mark(*c)).collect::<String>().to_lowercase().replace('ß', "ss");
    let all = plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let chosen: Vec<_> = all.skip_while(|word| !word.starts_with(char::is_alphabetic)).take(words).collect();
    (!chosen.is_empty()).then(|| chosen.join("-"))
}

fn clean(proposal: &str) -> Option<String> {
    let mut id = proposal.split_whitespace().collect::<Vec<_>>().join("-");
    id.retain(|c| c.is_ascii_alphanumeric() || "#_-".contains(c));
    Some(id.trim_start_matches(['_', '-']).to_owned()).filter(|id| !id.is_empty())
}
