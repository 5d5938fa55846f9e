//! The `Effort` key: a size, bound by a hash to the plan that it was estimated for.

use sha1::{Digest, Sha1};

use super::Header;
use super::syntax::{BLANKS, is_space};

const SIZES: [&str; 5] = ["XS", "S", "M", "L", "XL"];

impl Header {
    /// The estimated size, from `XS` to `XL`.
    pub fn effort(&self) -> Option<&str> {
        split(self.get("Effort")?).map(|(size, _)| size)
    }
}

/// The size and hash of a well-formed value. The hash can be empty.
pub(super) fn split(value: &str) -> Option<(&str, &str)> {
    let (size, hash) = value.split_once(BLANKS).unwrap_or((value, ""));
    let hash = hash.trim_start_matches(BLANKS);
    (SIZES.contains(&size) && hash.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some((size, hash))
}

/// Stamps an estimate that has no hash, and removes one that is malformed or was made for another plan.
pub(super) fn bind(header: &mut Header, body: &str) {
    let Some(value) = header.get("Effort") else { return };
    let hash = plan_hash(body);
    match split(value) {
        Some((size, "")) => header.set("Effort", format!("{size} {hash}")),
        Some((_, stamped)) if stamped == hash => {}
        _ => drop(header.remove("Effort")),
    }
}

/// Hashes what there is to do: neither layout, nor ticks, nor cancelled and deferred items count.
fn plan_hash(body: &str) -> String {
    let mut hasher = Sha1::new_with_prefix("effort:");
    let mut is_skipping = false;
    for line in body.lines() {
        let content = line.trim_start_matches(BLANKS);
        let (item, is_indented) = (checkbox_item(content), content.len() < line.len());
        is_skipping = match item {
            Some((_, tick, _)) if !is_indented => matches!(tick, b'-' | b'>'),
            _ => is_skipping && is_indented && content.starts_with(|c| !is_space(c)),
        };
        if !is_skipping {
            let (marker, rest) = item.map_or(("", content), |(marker, _, rest)| (marker, rest));
            hasher.update(marker);
            rest.split(is_space).for_each(|word| hasher.update(word));
        }
    }
    let mut number = hasher.finalize();
    let lowest_digit = |_| {
        let remainder = number.iter_mut().fold(0, |carry, byte| {
            let value = carry * 256 + usize::from(*byte);
            *byte = (value / 62) as u8;
            value % 62
        });
        char::from(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"[remainder])
    };
    (0..10).map(lowest_digit).collect()
}

/// The marker, the character in the box, and the rest of a line such as `- [x] done`.
fn checkbox_item(line: &str) -> Option<(&str, u8, &str)> {
    let boxed = line.strip_prefix(['-', '*', '+'])?.strip_prefix(BLANKS)?.trim_start_matches(BLANKS);
    match boxed.as_bytes() {
        [b'[', tick, b']', ..] if b" ?/xX>-".contains(tick) => Some((&line[..1], *tick, &boxed[3..])),
        _ => None,
    }
}
