//! Applies the diff of an `attachment:` changeset.

use std::sync::LazyLock;

use regex::Regex;

use super::error::Result;
use super::git::{Command, Git};

/// A ref of one worktree to the tree that an attached diff gave. The task still has that diff, so it is not work.
pub(super) const APPLIED: &str = "refs/worktree/ase-applied";

/// The part of a diff that changes one file.
#[derive(Debug, Default, PartialEq, Eq)]
struct Section {
    as_stored: String,
    with_crlf: String,
}

/// Applies a diff to the index and the files, wholly or not at all.
pub(super) async fn apply(git: &Git, diff: &str) -> Result<()> {
    let apply = |diff: String| -> Command {
        git.command("apply --index --whitespace=nowarn --no-ignore-whitespace").input(diff)
    };
    let sections = sections(diff);
    if let Err(error) = apply(sections.iter().map(|section| &*section.as_stored).collect()).done().await {
        // A task cannot hold CRLF, so the lines of a file that has them have lost their CR.
        let mut restored = String::new();
        for Section { as_stored, with_crlf } in sections {
            let is_crlf = apply(with_crlf.clone()).arg("--check").done().await.is_ok()
                && apply(as_stored.clone()).arg("--check").done().await.is_err();
            restored += if is_crlf { &with_crlf } else { &as_stored };
        }
        apply(restored).done().await.or(Err(error))?;
    }
    let tree = git.command("write-tree").text().await?;
    git.command("update-ref").args([APPLIED, &tree]).done().await
}

fn sections(diff: &str) -> Vec<Section> {
    static HUNK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@").expect("a valid pattern"));
    let (mut sections, mut section) = (Vec::new(), Section::default());
    // Only the counts tell the removed line `-- x` from the header `--- x`.
    let (mut old, mut new, mut has_hunk) = (0usize, 0usize, false);
    let mut lines = diff.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        let mut is_content = false;
        if line.starts_with('\\') {
            // It says that the line before has no end.
        } else if old > 0 || new > 0 {
            old = old.saturating_sub(usize::from(!line.starts_with('+')));
            new = new.saturating_sub(usize::from(!line.starts_with('-')));
            is_content = true;
        } else if let Some(hunk) = HUNK.captures(line) {
            [old, new] = [1, 2].map(|group| hunk.get(group).map_or(1, |count| count.as_str().parse().unwrap_or(0)));
            has_hunk = true;
        } else if std::mem::take(&mut has_hunk) {
            sections.push(std::mem::take(&mut section));
        }
        let has_end = is_content && !lines.peek().is_some_and(|next| next.starts_with('\\'));
        // An editor may have trimmed the space of an empty context line.
        let line = if is_content && line.is_empty() { " " } else { line };
        section.as_stored.extend([line, "\n"]);
        section.with_crlf.extend([line, if has_end { "\r\n" } else { "\n" }]);
    }
    sections.push(section);
    sections
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use similar::TextDiff;

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_line_ends_of_each_file_are_restored(
            files in prop::collection::vec(["((-- a|\\+\\+ b|@@ -1 \\+1 @@|x|)\n){1,12}y?"; 2], 1..4),
        ) {
            let diff = |old: &str, new: &str| TextDiff::from_lines(old, new).unified_diff().header("a/f", "b/f").to_string();
            let expected: Vec<_> = files.iter().filter(|[old, new]| old != new).map(|[old, new]| {
                let with_crlf = diff(&old.replace('\n', "\r\n"), &new.replace('\n', "\r\n"));
                Section { as_stored: with_crlf.replace("\r\n", "\n"), with_crlf }
            }).collect();
            prop_assume!(!expected.is_empty());
            let stored: String = expected.iter().map(|section| &*section.as_stored).collect();
            prop_assert_eq!(sections(&stored), expected);
        }
    }
}
