//! The bearer token of a server.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use subtle::ConstantTimeEq;

/// A secret that grants everything on a server. It cannot be displayed, and it is compared in constant time.
#[derive(Clone)]
pub struct Token(Arc<str>);

/// Text that an `Authorization` header cannot carry as a token.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a token must be printable ASCII without spaces")]
pub struct InvalidToken;

impl Token {
    /// A new token of 192 random bits.
    pub fn random() -> Self {
        Self(rand::random::<[u8; 24]>().iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
    }

    /// The secret itself, for a header, a child's environment or the user's private file.
    pub(crate) fn reveal(&self) -> &str {
        &self.0
    }

    /// Whether the text is this token. The time taken depends on the lengths alone.
    pub(crate) fn is(&self, text: &str) -> bool {
        self.0.as_bytes().ct_eq(text.as_bytes()).into()
    }
}

/// Whitespace at the ends, which comes with tokens that are pasted or read from a file, is dropped.
impl FromStr for Token {
    type Err = InvalidToken;

    fn from_str(text: &str) -> Result<Self, InvalidToken> {
        let text = text.trim();
        let is_valid = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_valid.then(|| Self(text.into())).ok_or(InvalidToken)
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.is(&other.0)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("***")
    }
}
