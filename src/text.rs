//! Small rules for text that several formats share. Lengths count UTF-16 units, as those formats do.

/// Trims the text and turns each run of whitespace into one space.
pub(crate) fn collapse(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Cuts text that is longer than `limit`, so that it has that length with its closing `…`.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit || text.encode_utf16().nth(limit).is_none() {
        return text.to_owned();
    }
    let mut length = 0;
    let fits = |character: &char| {
        length += character.len_utf16();
        length < limit
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

/// A quick look that is right whenever it says no: whether the text may have a control character other than a tab.
pub(crate) fn may_have_controls(text: &str) -> bool {
    // In UTF-8, the upper ones begin with 0xC2. With no early exit, many bytes are compared at once.
    text.bytes().fold(false, |found, byte| found | ((byte < b' ') & (byte != b'\t')) | (byte == 0x7F) | (byte == 0xC2))
}

/// Reduces a task id or branch name to letters, digits, `_` and single dashes, with neither of the two at an end.
pub(crate) fn safe_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").trim_matches(['-', '_']).to_owned()
}

/// Whether the text has a first character that `first` accepts, and then only those that `rest` accepts.
pub(crate) fn is_word(text: &str, first: impl Fn(char) -> bool, rest: impl Fn(char) -> bool) -> bool {
    let mut characters = text.chars();
    characters.next().is_some_and(first) && characters.all(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_utf16_units() {
        assert_eq!(shorten("abcd", 4), "abcd");
        assert_eq!(shorten("abcde", 4), "abc…");
        assert_eq!(shorten("ab😀c", 4), "ab…");
    }

    #[test]
    fn no_control_character_is_overlooked() {
        for character in ('\0'..=char::MAX).filter(|character| character.is_control()) {
            assert_eq!(may_have_controls(&format!("a{character}b")), character != '\t', "{character:?}");
        }
        assert!(!may_have_controls("plain, größer → 😀"));
    }

    #[test]
    fn safe_names() {
        for (name, safe) in [("#12", "12"), ("FOO#12", "FOO-12"), ("_a--b/../c_", "a-b-c"), ("#", "")] {
            assert_eq!(safe_name(name), safe);
        }
    }
}
