//! Task ids and their natural order.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::text::is_word;

/// A valid task id, cheap to clone. Ids sort naturally: `a2` comes before `a10`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(Arc<str>);

/// Text that is no task id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("id must match [A-Za-z0-9#][A-Za-z0-9#_-]*, but is {0:?}")]
pub struct InvalidId(pub String);

impl TaskId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TaskId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let first = |c: char| c.is_ascii_alphanumeric() || c == '#';
        if is_word(text, first, |c| first(c) || c == '_' || c == '-') {
            Ok(Self(text.into()))
        } else {
            Err(InvalidId(text.to_owned()))
        }
    }
}

impl TryFrom<String> for TaskId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        text.parse()
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// The order of ICU's numeric English collation. Ids that it cannot tell apart (`a2`, `a02`) go by their bytes.
impl Ord for TaskId {
    fn cmp(&self, other: &Self) -> Ordering {
        let (a, b) = (self.0.as_bytes(), other.0.as_bytes());
        // Most ids of a store begin alike. What they share decides nothing, except for the digits at its end.
        let shared = a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let start = a[..shared].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
        let (a, b) = (&a[start..], &b[start..]);
        tokens(a).cmp(tokens(b)).then_with(|| capitals(a).cmp(capitals(b))).then_with(|| a.cmp(b))
    }
}

impl PartialOrd for TaskId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Token<'a> {
    Underscore,
    Dash,
    Hash,
    /// The count of digits without leading zeros, and those digits.
    Number(usize, &'a [u8]),
    Letter(u8),
}

fn tokens(id: &[u8]) -> impl Iterator<Item = Token<'_>> {
    id.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| match run[0] {
        b'_' => Token::Underscore,
        b'-' => Token::Dash,
        b'#' => Token::Hash,
        b'0'..=b'9' => {
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            Token::Number(digits.len(), digits)
        }
        letter => Token::Letter(letter.to_ascii_lowercase()),
    })
}

fn capitals(id: &[u8]) -> impl Iterator<Item = bool> {
    id.iter().filter(|byte| byte.is_ascii_alphabetic()).map(u8::is_ascii_uppercase)
}
