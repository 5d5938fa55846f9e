//! The natural order of ids, the id schemes, and the tables of the lifecycle models.

use ase_host::store::{Condition, ManagedStore, MemoryStore, Register, TaskStore, admit};
use ase_host::task::{IdRequest, IdScheme, Lifecycle, State, Task, TaskId};
use rand::prelude::*;

use super::{id, node, task};
use crate::support::{Finished, Sandbox};

#[test]
fn ids_sort_as_icu_does() {
    let mut random = StdRng::seed_from_u64(7);
    let pieces = ["a", "A", "b", "B", "z", "0", "1", "2", "9", "10", "007", "18446744073709551616", "#", "_", "-"];
    let mut word = || (0..random.random_range(1..6)).map(|_| *pieces.choose(&mut random).unwrap()).collect::<String>();
    let mut ids: Vec<TaskId> = std::iter::repeat_with(|| word().parse()).flatten().take(5000).collect();
    ids.sort();

    let sandbox = Sandbox::new();
    sandbox.write("ids.json", serde_json::to_string(&ids).unwrap());
    let script = "const ids = require('./ids.json'), { compare } = new Intl.Collator('en', { numeric: true })
                  console.log(ids.length, ids.filter((id, index) => index > 0 && compare(ids[index - 1], id) > 0))";
    assert_eq!(Finished::of(node(&sandbox).args(["-e", script])).success().stdout, "5000 []\n");
}

#[tokio::test]
async fn schemes_choose_ids() {
    for (scheme, title, proposal, taken, expected) in [
        ("slug", "2 Größere Cafés, now", "", "", "grossere-cafes"),
        ("slug:3", "Fix HTTP/2 push", "ignored", "fix-http-2 fix-http-2-2", "fix-http-2-3"),
        ("slug:1", "Default", "", "", "default-2"),
        ("seq", "", "", "9 x10", "10"),
        ("seq:Td-%03d_d", "", "", "Td-041_d Td-99_d", "Td-042_d"),
        ("any", "Some title here", " _My id?! #1 ", "", "My-id-#1"),
        ("any", "Some title here", "?", "", "some-title"),
    ] {
        let store = MemoryStore::new(Lifecycle::Solo);
        store.register(Register { id_scheme: scheme.parse().ok(), ..Register::default() }).await.unwrap();
        let taken = taken.split_whitespace().map(id).collect();
        let (used, new) =
            store.new_id(IdRequest { title: title.into(), proposal: proposal.into(), taken }).await.unwrap();
        assert_eq!((used.to_string().as_str(), new.as_str()), (scheme, expected));
        assert!(used.conforms(&new) && used.conforms(&id("default")));
        assert_eq!(used.conforms(&id("Td-99_d")), scheme == "any");
    }
    for bad in ["", "slug:0", "slug:17", "seq:", "seq:%s", "seq:-%d", "seq:1%d", "seq:%3d", "seq:%d%d", "any:1"] {
        assert!(bad.parse::<IdScheme>().is_err(), "{bad}");
    }
}

#[test]
fn a_save_allows_exactly_the_changes_that_transitions_lead_to() {
    for model in Lifecycle::ALL {
        for &from in model.states() {
            let mut reached = vec![from];
            for _ in model.states() {
                let next =
                    model.states().iter().filter(|to| reached.iter().any(|at| model.transitions(*at).contains(to)));
                reached = next.copied().chain([from]).collect();
            }
            assert_eq!(model.is_finished(from), reached == [from]);
            for &to in State::ALL {
                let [stored, new] = [from, to].map(|state| task("a", &[("Status", state.name())]));
                let is_allowed = admit(new, Some(&stored), Condition::Always, model).is_ok();
                assert_eq!(is_allowed, reached.contains(&to), "{model}: {from} to {to}");
            }
        }
        let unknown = task("a", &[("Status", "Waiting")]);
        for status in ["waiting", "CANCELLED"] {
            assert!(admit(task("a", &[("Status", status)]), Some(&unknown), Condition::Always, model).is_ok());
        }
    }
}

/// Each row has a status and what it becomes under `solo`, `team` and `enterprise`.
fn rows(table: &str) -> impl Iterator<Item = (&str, Lifecycle, &str)> {
    table.lines().flat_map(|row| {
        let mut cells = row.split_whitespace();
        let status = cells.next().unwrap();
        Lifecycle::ALL.into_iter().zip(cells).map(move |(model, expected)| (status, model, expected))
    })
}

#[tokio::test]
async fn states_are_adapted_and_converted_by_the_table() {
    let table = "\
        OPEN         OPEN      PLANNING     DRAFTED
        DRAFTED      OPEN      PLANNING     DRAFTED
        SHELVED      SHELVED   SHELVED      SHELVED
        PLANNING     OPEN      PLANNING     PLANNING
        PLANNED      OPEN      PLANNING     PLANNED
        STALLED      OPEN      STALLED      STALLED
        IMPLEMENTING OPEN      IMPLEMENTING IMPLEMENTING
        IMPLEMENTED  CLOSED    IMPLEMENTED  IMPLEMENTED
        DECLINED     OPEN      IMPLEMENTING DECLINED
        QUALIFYING   CLOSED    IMPLEMENTED  QUALIFYING
        QUALIFIED    CLOSED    IMPLEMENTED  QUALIFIED
        DEFERRED     CLOSED    IMPLEMENTED  DEFERRED
        INTEGRATING  CLOSED    IMPLEMENTED  INTEGRATING
        INTEGRATED   CLOSED    IMPLEMENTED  INTEGRATED
        CLOSED       CLOSED    IMPLEMENTED  INTEGRATED
        CANCELLED    CANCELLED CANCELLED    CANCELLED
        OTHER        OPEN      PLANNING     DRAFTED";
    for (status, new, adapted) in rows(table) {
        let task = task("a", &[("Status", status)]);
        assert_eq!(task.header.adapted_state(new).name(), adapted, "{status} onto {new}");
        for old in Lifecycle::ALL {
            let store = MemoryStore::new(old);
            store.insert(task.clone());
            store.register(Register { lifecycle: Some(new), ..Register::default() }).await.unwrap();
            let expected = match (old, status, new) {
                (Lifecycle::Team, "IMPLEMENTED", Lifecycle::Enterprise) => "INTEGRATED",
                _ if old.state(status).is_none() => status,
                _ => adapted,
            };
            assert_eq!(store.list().await.unwrap()[0].header.status(new), expected, "{status} from {old} to {new}");
        }
    }
}

#[test]
fn the_statuses_of_older_files_are_translated_by_the_table() {
    let table = "\
        DRAFTED   OPEN      PLANNING     DRAFTED
        REJECTED  OPEN      PLANNING     DRAFTED
        APPROVED  OPEN      PLANNING     PLANNED
        DEFERRED  SHELVED   SHELVED      SHELVED
        STARTED   OPEN      IMPLEMENTING IMPLEMENTING
        BLOCKED   OPEN      STALLED      STALLED
        COMPLETED CLOSED    IMPLEMENTED  INTEGRATED
        CANCELLED CANCELLED CANCELLED    CANCELLED
        started   started   started      started";
    for (status, model, expected) in rows(table) {
        let task = Task::parse(id("a"), &format!("---\nStatus: {status}\n---\n"), model).unwrap();
        assert_eq!(task.header.get("Status"), Some(expected), "{status} under {model}");
    }
}
