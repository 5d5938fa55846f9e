//! The task file format: the vectors that other implementations agree on, older forms, and properties.

use ase_host::store::{Condition, admit};
use ase_host::task::{Attachment, Booking, Lifecycle, Task, Tokens};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{id, task};

const EXAMPLE: &str = "\
---
Type:      text/vnd.ase.task
Id:        #7
Created:   2026-03-02 09:15
Modified:  2026-03-02 09:40
After:     #3, #5
Status:    PLANNED
Kind:      CRAFTING
Effort:    S KZt19aSjtJ
Tags:      maps, ase-agent-lint:pending
Changeset: branch:cs-{id}
---

#   TASK: Cache tiles

##  SPECIFICATION (WHAT)

-   [ ] DOM: **Cache**: keep tiles
    for a day.

-   [>] DOM: **Stats**: count hits
    per zoom level.

---
Type:      image/png
Desc:      tile grid
File:      grid.png
---
Type:      text/plain; charset=utf-8; kind=\"lint\"
Desc:      check the eviction
Created:   2026-03-02 10:00
Modified:  2026-03-02 10:00
Data:      |4+
    check the eviction
";

fn parse(text: &str) -> Task {
    Task::parse(id("#7"), text, Lifecycle::Enterprise).unwrap()
}

#[test]
fn tags_and_hashes_match_the_vectors() {
    let example = parse(EXAMPLE);
    assert_eq!((example.text().as_str(), example.title()), (EXAMPLE, "Cache tiles"));
    assert_eq!(example.entity_tag(), "9fa2ed4fc8c513b2c3637a90fdf8bd847dc611b8");
    let bare = Task::parse(id("t1"), "---\n---\n", Lifecycle::Solo).unwrap();
    assert_eq!(bare.entity_tag(), "a6336ef1787600acfed0d7b7bdcbf7cbeb3848b6");
    assert_eq!(bare.full_tag(), "c1860a2ab8cdff37c3db70df6de3f7b4aac5c14c");
    assert_eq!(parse("---\nEffort: XL\n---\n").header.get("Effort"), Some("XL uDcKYMVPw6"));
}

#[test]
fn an_estimate_holds_until_the_work_changes() {
    for (old, new, holds) in [
        ("[ ] DOM", "[x] DOM", true),
        ("keep tiles\n    for", "keep\u{feff} tiles for", true),
        ("per zoom level", "per hour", true),
        ("S KZt19aSjtJ", "S", true),
        ("for a day", "for a week", false),
        ("[>]", "[ ]", false),
        ("hits\n", "hits\n\n", false),
        ("S KZt19aSjtJ", "small", false),
    ] {
        let effort = parse(&EXAMPLE.replace(old, new)).header.get("Effort").map(str::to_owned);
        assert_eq!(effort.as_deref(), holds.then_some("S KZt19aSjtJ"), "{new}");
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    for text in [
        format!("\u{feff}{EXAMPLE}"),
        EXAMPLE.replace('\n', "\r\n"),
        format!("\n\n{EXAMPLE}"),
        format!("{EXAMPLE}\n"),
        EXAMPLE.trim_end().to_owned(),
        EXAMPLE.replacen("---\n", "--- \n", 2),
        EXAMPLE.replace("Status:    PLANNED\n", "\nStatus:\tPLANNED  \n\n").replace("#3, #5", "#3,#5,"),
        EXAMPLE.replace("Id:        #7\n", "").replace("Changeset:", "Id: other\nChangeset:"),
    ] {
        assert_eq!(parse(&text).text(), EXAMPLE, "{text:?}");
    }
}

#[test]
fn only_an_unfenced_rule_before_a_type_begins_an_attachment() {
    let body = "Plan\n---\nText\n````yaml\n---\nType: a\n```\n---\nType: b\n````\n";
    let task = parse(&format!("---\nType: text/vnd.ase.task\n---\n\n{body}---\nType: c\nData: |-\n    x\n\n    y\n\n"));
    assert_eq!(task.body, body);
    assert_eq!(task.attachments, [Attachment::from_iter([("Type", "c"), ("Data", "x\n\ny")])]);
    assert_eq!(parse("---\n\nJust a rule.\n").body, "---\n\nJust a rule.\n");
}

#[test]
fn lines_that_are_no_keys_stay_in_the_file_and_out_of_the_tag() {
    let text = EXAMPLE.replace("Kind: ", "# why\ndue-date: soon\nKind: ").replace("File: ", "  more\nFile: ");
    let stored = parse(&text);
    assert_eq!((stored.text(), stored.full_tag()), (text.clone(), parse(EXAMPLE).full_tag()));

    let save = |new| admit(new, Some(&stored), Condition::Always, Lifecycle::Enterprise).unwrap().text;
    let attachments = stored.attachments.iter().map(|attachment| attachment.iter().collect()).collect();
    assert_eq!(save(Task { header: stored.header.iter().collect(), attachments, ..stored.clone() }), text);
    assert_eq!(save(parse(EXAMPLE)), EXAMPLE);
}

#[test]
fn older_forms_are_converted() {
    let old = parse("⎈ Created: 2025-01-01 10:00\n# TASK old-id : Old title\n☯\tKind: RESOLVING\n\nThe plan.\n");
    let header = "Type:      text/vnd.ase.task\nId:        #7\n";
    let expected = "Created:   2025-01-01 10:00\nKind:      RESOLVING\n---\n\n#   TASK: Old title\n\nThe plan.\n\n";
    assert_eq!(old.text(), format!("---\n{header}{expected}"));
    assert_eq!(parse("# ✪ TASK a: Older\n").title(), "");

    let keys = "Status: APPROVED\nTags: a\nProperties: None, Grilled, b\nBranch: work\n";
    let old = parse(&format!("---\nType: text/vnd.ase.task\n{keys}---\n---\nType: text/x-diff; kind=\"preflight\"\n"));
    let tags = "a, grilled:specification, grilled:design, grilled:verification, b";
    assert_eq!(old.header.text(), format!("{header}Status:    PLANNED\nTags:      {tags}\nChangeset: branch:work\n"));
    assert!(old.attachments[0].is("text/x-diff", "draft"));
    let current = parse("---\nType: text/vnd.ase.task\nStatus: APPROVED\nBranch: current\n---\n");
    assert_eq!(current.header.text(), format!("{header}Status:    APPROVED\n"));
}

#[test]
fn what_cannot_be_a_whole_task_is_refused() {
    let refusal = |text: &str| Task::parse(id("a"), text, Lifecycle::Solo).unwrap_err().to_string();
    assert!(refusal(&EXAMPLE[..60]).contains("no closing line"));
    assert!(refusal(&EXAMPLE.replace('\n', "\r")).contains("CR alone"));
    assert!(refusal(&format!("---\n---\n{}", "---\nType: a\n".repeat(10_001))).contains("at most 10000 attachments"));
    let keys: String = (1..300).map(|length| format!("{}: x\n", "k".repeat(length))).collect();
    assert!(refusal(&format!("---\n{keys}---\n")).contains("line 258"));
}

#[test]
fn usage_adds_up_and_keeps_what_people_booked() {
    let usage = "---\nType: application/yaml; kind=\"usage\"\nCreated: then\nData: |4+\n    time: { hr: 5, ai: 1 }\n";
    let mut task = parse(&format!("{EXAMPLE}{usage}"));
    let tokens = Tokens { input: 60, output: 1550, cache_read: 45_000, cache_write: 2000 };
    for cost in [0.4, 0.021_349, f64::NAN] {
        task.book_usage(&Booking { ai_minutes: 2, real_minutes: 3, tokens, cost });
    }
    let expected = "time:   { ai: 7, hr: 5, real: 9 }\n\
                    token:  { cread: 135000, cwrite: 6000, input: 180, output: 4650 }\n\
                    cost:   { ai: 0.4213, hr: 0 }\n";
    assert_eq!((task.attachments[2].data(), task.attachments[2].get("Created")), (Some(expected), Some("then")));
    assert_eq!(task.entity_tag(), parse(EXAMPLE).entity_tag());
}

#[test]
fn appending_extends_the_last_attachment_of_the_type() {
    let block = |created, data| {
        Attachment::from_iter([("Type", "a"), ("Created", created), ("Modified", created), ("Data", data)])
    };
    let mut task = task("a", &[]);
    assert_eq!(
        [task.append_attachment(block("1", "x\n")), task.append_attachment(block("2", "y\n"))],
        [(0, true), (0, false)]
    );
    assert_eq!(task.attachments[0].iter().map(|(_, value)| value).collect::<Vec<_>>(), ["a", "1", "2", "x\ny\n"]);
}

/// Text made of the pieces that mean something to the format.
fn hostile_text(pieces: usize) -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "\n", "\n", "\n", "\n", "\r", "\r\n", " ", "    ", "\t", "---", "---\n", "\n---\nType: a\n", "Type:", "Id: x",
        "Status: CLOSED", "Data: |4+\n", "Data: |-\n", "Data:", "File: f\n", "Effort: S", "Tags: a,,b", "Branch: b",
        "Properties: grilled", "```", "~~~", "# TASK: t", "- [x] ", "- [>] ", "|", ",", ":", "é", "\0", "\u{feff}",
        "\u{2028}", "\u{85}", "[elided: 2 lines]", "⎈ Created: c", "word",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 0..pieces).prop_map(|pieces| pieces.concat())
}

fn assert_round_trip(task: Task) -> Result<(), TestCaseError> {
    let Ok(admitted) = admit(task.clone(), None, Condition::Always, Lifecycle::Solo) else { return Ok(()) };
    let read = Task::parse(task.id, &admitted.text, Lifecycle::Solo).unwrap();
    prop_assert_eq!(&read, &admitted.task);
    prop_assert_eq!(read.attachments.len(), task.attachments.len());
    prop_assert_eq!(read.text(), admitted.text);
    Ok(())
}

proptest! {
    #![proptest_config(Config {
        cases: std::env::var("PROPTEST_CASES").map_or(2000, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_value_can_forge_a_key_or_an_attachment(
        key in "Phase|After|Note|Properties|ALongerKeyThanTen",
        value in hostile_text(3),
        body in hostile_text(8),
        attached in prop::collection::vec((hostile_text(2), hostile_text(12), any::<bool>()), 0..3),
    ) {
        let mut new = Task { body, ..task("a", &[(&key, &value)]) };
        for (text, data, is_last) in &attached {
            let other_key = if *is_last { "Zone" } else { "Desc" };
            new.attachments.push([("Type", "a"), ("Data", data), (other_key, text)].into_iter().collect());
        }
        assert_round_trip(new)?;
    }

    #[test]
    fn any_file_that_can_be_saved_reads_back_the_same(
        start in "|---\n|---\nType: text/vnd.ase.task\n",
        header in hostile_text(6),
        rest in hostile_text(20),
        middle in "|\n---\n|\n---\n---\nType: a\nData: x\n",
    ) {
        if let Ok(task) = Task::parse(id("a"), &[start, header, middle, rest].concat(), Lifecycle::Solo) {
            assert_round_trip(task)?;
        }
    }
}
