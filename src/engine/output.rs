//! The output lines of a job: each is judged as it comes, and a bounded number is kept.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::definition::Pattern;

/// How much is kept of the beginning of the output, and as much of its end.
const KEPT_BYTES: usize = 4 << 20;
/// What a line costs beyond its text, so that a flood of short lines is bounded too.
const LINE_OVERHEAD: usize = 32;

pub(super) struct Output<'a> {
    label: Option<&'a str>,
    /// The patterns that no line has matched yet.
    pub(super) unmatched: Vec<&'a Pattern>,
    /// Whether no line reports an error.
    pub(super) clean: bool,
    /// The word after the label on the last line that has one.
    pub(super) verdict: String,
    head: Vec<String>,
    head_bytes: usize,
    tail: VecDeque<String>,
    tail_bytes: usize,
    cut: usize,
}

impl<'a> Output<'a> {
    pub(super) fn new(label: Option<&'a str>, patterns: &'a [Pattern]) -> Self {
        Self {
            label,
            unmatched: patterns.iter().collect(),
            clean: true,
            verdict: String::new(),
            head: Vec::new(),
            head_bytes: 0,
            tail: VecDeque::new(),
            tail_bytes: 0,
            cut: 0,
        }
    }

    /// Takes one or more lines.
    pub(super) fn push(&mut self, text: &str) {
        for line in text.trim_end_matches(['\n', '\r']).lines() {
            self.clean &= !(line.trim_start().starts_with("ERROR:") || line.contains("▶ ERROR:"));
            self.unmatched.retain(|pattern| pattern.regex.find(line).is_none());
            if let Some(word) = self.label.and_then(|label| word_after(label, line)) {
                word.clone_into(&mut self.verdict);
            }
            self.keep(line[..line.floor_char_boundary(KEPT_BYTES / 2)].to_owned());
        }
    }

    fn keep(&mut self, line: String) {
        let bytes = line.len() + LINE_OVERHEAD;
        if self.head_bytes < KEPT_BYTES {
            self.head_bytes += bytes;
            return self.head.push(line);
        }
        self.tail_bytes += bytes;
        self.tail.push_back(line);
        while self.tail_bytes > KEPT_BYTES
            && let Some(oldest) = self.tail.pop_front()
        {
            self.tail_bytes -= oldest.len() + LINE_OVERHEAD;
            self.cut += 1;
        }
    }

    /// Hands over the kept lines, with one in the place of those that were cut.
    pub(super) fn take_lines(&mut self) -> Arc<[String]> {
        let notice = (self.cut > 0).then(|| format!("[{} lines of output were cut]", self.cut));
        self.head.drain(..).chain(notice).chain(self.tail.drain(..)).collect()
    }
}

/// The first word after the label that begins with a capital, past any decoration such as `**: __`. One that is not
/// all capitals yields the empty text, so that `Reject` does not leave an earlier `APPROVE` standing.
fn word_after<'a>(label: &str, line: &'a str) -> Option<&'a str> {
    // A label such as `==` can recur within its own decoration, which must not be passed again each time.
    let mut passed = 0;
    line.match_indices(label).find_map(|(start, _)| {
        let end = start + label.len();
        let rest =
            line[end.max(passed)..].trim_start_matches(|c: char| !(c.is_ascii_alphanumeric() || c.is_uppercase()));
        passed = line.len() - rest.len();
        if passed == end && label.ends_with(char::is_alphanumeric) {
            return None;
        }
        let (word, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_uppercase).count());
        let is_whole = || !rest.trim_start_matches('_').starts_with(char::is_alphanumeric);
        (!word.is_empty() || rest.starts_with(char::is_uppercase)).then(|| if is_whole() { word } else { "" })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_a_whole_upper_case_word_on_the_last_line_with_one() {
        for (text, verdict) in [
            ("**VERDICT**: **APPROVE**", "APPROVE"),
            ("VERDICT: __APPROVE__", "APPROVE"),
            ("VERDICT → ✅ APPROVE.", "APPROVE"),
            ("VERDICT: Approve", ""),
            ("VERDICT: APPROVE_LATER", ""),
            ("VERDICTS", ""),
            ("VERDICT: APPROVE\nVERDICT: ÄNDERN", ""),
            ("VERDICT: pending, VERDICT: REJECT, VERDICT: APPROVE", "REJECT"),
            ("VERDICT: APPROVE\nVERDICT: REJECT\nso much for the VERDICT here", "REJECT"),
            ("VERDICT: APPROVE\nVERDICT: Reject", ""),
        ] {
            let mut output = Output::new(Some("VERDICT"), &[]);
            output.push(text);
            assert_eq!(output.verdict, verdict, "{text}");
        }
    }

    #[test]
    fn a_line_that_is_full_of_labels_has_a_verdict() {
        for label in ["VERDICT", "=="] {
            assert_eq!(word_after(label, &format!("{}: FINE", label.repeat(500_000))), Some("FINE"));
            assert_eq!(word_after(label, &format!("{}: fine", label.repeat(500_000))), None);
        }
    }

    #[test]
    fn lines_that_are_cut_are_still_judged() {
        let patterns = [Pattern { source: String::new(), regex: regress::Regex::new("^needle$").unwrap() }];
        let mut output = Output::new(Some("VERDICT"), &patterns);
        let filler = format!("{}\n", "x".repeat(10_000)).repeat(600);
        for text in ["first", &filler, "needle\n  ERROR: no\nVERDICT: FINE", &filler, "last"] {
            output.push(text);
        }
        assert_eq!((output.clean, output.unmatched.len(), &*output.verdict), (false, 0, "FINE"));
        let lines = output.take_lines();
        assert_eq!((&*lines[0], &*lines[lines.len() - 1]), ("first", "last"));
        assert!(lines.contains(&format!("[{} lines of output were cut]", 1205 - (lines.len() - 1))));
        assert!(!lines.contains(&"needle".to_owned()));
    }
}
