//! Cutting a stream of bytes into lines of bounded length, and making them safe to show.

use std::borrow::Cow;

/// A line of text keeps this much of its start, and as much of its end.
pub(super) const KEPT_BYTES: usize = 512 << 10;
/// The longest event that is read. A tool's result may hold whole files and images.
pub(super) const EVENT_BYTES: usize = 32 << 20;

/// Collects the line that a stream is in the middle of.
#[derive(Default)]
pub(super) struct Lines {
    partial: Vec<u8>,
    /// How many bytes were taken out of `partial` behind its first [`KEPT_BYTES`].
    cut: usize,
}

/// A line without its line feed.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) bytes: &'a [u8],
    /// How many bytes are missing behind the first [`KEPT_BYTES`].
    pub(super) cut: usize,
}

impl Lines {
    /// Reports each line that these bytes complete.
    pub(super) fn push(&mut self, mut bytes: &[u8], mut report: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.partial.is_empty() {
                report(Line { bytes: &bytes[..end], cut: 0 });
            } else {
                self.partial.extend_from_slice(&bytes[..end]);
                self.flush(&mut report);
            }
            bytes = &bytes[end + 1..];
        }
        self.partial.extend_from_slice(bytes);
        let may_be_event = self.cut == 0 && self.partial.starts_with(b"{");
        if self.partial.len() > if may_be_event { EVENT_BYTES } else { 4 * KEPT_BYTES } {
            self.cut += self.partial.drain(KEPT_BYTES..self.partial.len() - KEPT_BYTES).len();
        }
    }

    /// Reports the line that has begun, if one has.
    pub(super) fn flush(&mut self, mut report: impl FnMut(Line<'_>)) {
        let Self { partial, cut } = std::mem::take(self);
        if !partial.is_empty() {
            report(Line { bytes: &partial, cut });
        }
    }
}

impl<'a> Line<'a> {
    /// Its text, bounded and without control sequences. A carriage return within it becomes a line feed.
    pub(super) fn text(self) -> String {
        let bounded = self.bounded();
        let text = bounded.trim_start_matches('\u{feff}').trim_end_matches('\r');
        if !crate::text::may_have_controls(text) {
            return text.to_owned();
        }
        let clean =
            |part| anstream::adapter::strip_str(part).flat_map(str::chars).filter(|c| !is_unwanted(*c)).collect();
        text.split('\r').map(clean).collect::<Vec<String>>().join("\n")
    }

    fn bounded(self) -> Cow<'a, str> {
        let excess = self.bytes.len().saturating_sub(2 * KEPT_BYTES);
        if excess + self.cut == 0 {
            return String::from_utf8_lossy(self.bytes);
        }
        let [head, tail] = [&self.bytes[..KEPT_BYTES], &self.bytes[KEPT_BYTES + excess..]].map(String::from_utf8_lossy);
        format!("{head} … [{} bytes cut] … {tail}", excess + self.cut).into()
    }
}

/// A text of any number of lines, each as [`Line::text`] makes it.
pub(super) fn clean(text: &str) -> String {
    text.split('\n').map(|line| Line { bytes: line.as_bytes(), cut: 0 }.text()).collect::<Vec<_>>().join("\n")
}

fn is_unwanted(character: char) -> bool {
    character.is_control() && character != '\t'
}
