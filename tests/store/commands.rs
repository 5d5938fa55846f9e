//! `ase task`, as a person or a script uses it.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::entries;
use crate::support::{Finished, Sandbox};

fn shell(sandbox: &Sandbox, script: &str) -> Finished {
    Finished::of(sandbox.command("/bin/sh").args(["-c", script]))
}

fn set_saved(sandbox: &Sandbox, id: &str, time: SystemTime) {
    File::open(sandbox.root.join(format!(".ase/task/TASK-{id}.md"))).unwrap().set_modified(time).unwrap();
}

#[test]
fn list_filters_sorts_and_formats() {
    let sandbox = Sandbox::new();
    for (id, keys) in [
        ("a10", "Status: shelved\nEffort: M\nTags: x, y"),
        ("a2", ""),
        ("done", "Status: CLOSED"),
        ("odd", "Status: WAT"),
    ] {
        sandbox.task(id, keys);
    }
    for (options, expected) in [
        ("", "a2 a10 odd"),
        ("-e none", "a2 a10 done odd"),
        ("-i finished", "done odd"),
        ("--include 'Open, shelved' --exclude OPEN", "a10 odd"),
    ] {
        let listed = sandbox.ase(&format!("task list {options}")).success().says("\"odd\" has the status \"WAT\"");
        assert_eq!(listed.stdout, expected.replace(' ', "\n") + "\n");
    }
    sandbox.ase("task list -i planned").failure().says("expected one of: OPEN, SHELVED, CLOSED, CANCELLED");
    sandbox.ase("task list -i open -e open").failure().says("leaves no state");

    sandbox.ase("task delete odd").success();
    set_saved(&sandbox, "a10", SystemTime::UNIX_EPOCH + Duration::from_secs(86_400));
    assert_eq!(sandbox.sh("TZ=UTC-2 ase task list -v -i shelved"), "a10\tSHELVED\t(1970-01-02 02:00)\tM\tWork on a10");
    let listed: serde_json::Value = serde_json::from_str(&sandbox.sh("ase task list --json -i shelved")).unwrap();
    let fields = ["/0/id", "/0/status", "/0/title", "/0/effort", "/0/saved", "/0/header/Tags"];
    let expected = json!(["a10", "SHELVED", "Work on a10", "M", "1970-01-02T00:00:00Z", ["x", "y"]]);
    assert_eq!(json!(fields.map(|field| listed.pointer(field))), expected);
}

#[test]
fn text_is_saved_loaded_and_viewed() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "echo '# TASK: Tiles' | ase task save --create T1")
        .success()
        .says("task: saved \"T1\"")
        .says("does not conform");
    let text = "---\nType:      text/vnd.ase.task\nId:        T1\n---\n\n#   TASK: Tiles\n\n";
    assert_eq!(
        [sandbox.ase("task load T1").stdout, sandbox.ase("task view T1").stdout, sandbox.task_text("T1")],
        [text; 3]
    );
    for (script, complaint) in [
        ("echo Other | ase task save -c T1", "task: task \"T1\" already exists"),
        ("ase task load missing | ase task save T1", "it is empty"),
        ("printf 'Caf\\351' | ase task save T1", "not UTF-8"),
        ("echo '```' | ase task save T1", "is not closed"),
        ("echo Plan | ase task save ../up", "id must match [A-Za-z0-9#][A-Za-z0-9#_-]*"),
        ("ase task view missing", "task: no task \"missing\""),
    ] {
        shell(&sandbox, script).failure().says(complaint);
    }
    assert_eq!(sandbox.task_text("T1"), text);
    assert_eq!(sandbox.ase("task load missing").success().stdout, "");
}

#[test]
fn elided_content_is_taken_from_the_stored_task() {
    let sandbox = Sandbox::new();
    let block = |created, data| format!("---\nType: a\nCreated: {created}\nData: {data}\n");
    let head = "---\nType: text/vnd.ase.task\n---\n";
    sandbox.write(".ase/task/TASK-a.md", [head, &block(1, "one"), &block(2, "two")].concat());
    sandbox.write("new", [head, &block(2, "[elided: 1 line]")].concat());
    sandbox.sh("ase task save a < new");
    assert!(sandbox.task_text("a").ends_with("---\n\n---\nType:      a\nCreated:   2\nData:      |4-\n    two\n"));
    shell(&sandbox, "ase task save b < new").failure().says("elided");
}

#[test]
fn edit_saves_renames_and_keeps_what_it_cannot_save() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "");
    sandbox.task("next", "After: a");
    sandbox.program("replace", r#"text=$(sed "$1" "$2"); printf '%s\n' "$text" > "$2"; eval "$MEANWHILE""#);
    let edit = |id, editor: &str, meanwhile| {
        Finished::of(sandbox.ase_command(&format!("task edit {id}")).env("EDITOR", editor).env("MEANWHILE", meanwhile))
    };
    edit("a", "true", "").success().says("unchanged");
    edit("a", "false", "").failure().says("the editor \"false\" failed");
    edit("a", "replace 's/^Id:.*/Id: b/; s/The plan/A new plan/'", "").success();
    assert!(sandbox.task_text("b").contains("A new plan") && sandbox.key("next", "After") == "b");
    edit("fresh", "replace 's/TASK:.*/TASK: Fresh/'", "").success();
    assert_eq!(entries(&sandbox, ".ase/task"), "PROJECT.yaml TASK-b.md TASK-fresh.md TASK-next.md");
    assert_eq!(entries(&sandbox, "../tmp"), "");

    edit("b", "replace 's/^Id:.*/Id: next/'", "").failure().says("target id \"next\" already exists");
    let refused =
        edit("b", "replace s/new/precious/", "ase task assign b ada").failure().says("changed by someone else");
    assert!(sandbox.read(refused.stderr.trim().rsplit(' ').next().unwrap()).contains("A precious plan"));
    assert_eq!(sandbox.state("b"), "||ada");
}

#[test]
fn status_and_assignee_are_printed_and_set() {
    let sandbox = Sandbox::new();
    ["a", "open", "default"].iter().for_each(|id| sandbox.task(id, ""));
    sandbox.ase("task status a: shelved").success().says("task: set status of \"a\" from \"OPEN\" to \"SHELVED\"");
    sandbox.sh("ase task status Closed; ASE_TASK_ID=open ase task status cancelled");
    assert_eq!(sandbox.sh("ase task status a; ase task status; ase task status open:"), "SHELVED\nCLOSED\nCANCELLED");
    sandbox.ase("task status open").failure().says("\"OPEN\" is not reachable from status \"CLOSED\"");
    sandbox.ase("task status a done").failure().says("\"DONE\" is not a state of the \"solo\"");
    sandbox.ase("task status missing").failure().says("task: no task \"missing\"");

    sandbox.write(".ase/config.yaml", "project: { users: 'ada, bob' }");
    let assigned = shell(&sandbox, "USER=eve ase task assign a: me; ase task assign -s 1 ada").success();
    assert!(!assigned.says("task: assigned \"a\" from \"none\" to \"eve\"").stderr.contains("WARNING"));
    assert_eq!(sandbox.key("default", "Assignee"), "ada");
    sandbox.ase("task assign a bbo").success().says("\"bbo\" is not among project.users");
    for bad in ["a 'ada, bob'", "a 'x\nStatus: CLOSED'", "a ''", "a:"] {
        sandbox.ase(&format!("task assign {bad}")).failure();
    }
    sandbox.ase("task assign a none").success().says("from \"bbo\" to \"none\"");
    assert!(!sandbox.task_text("a").contains("Assignee"));
}

#[test]
fn a_request_is_attached_and_mirrored_by_a_tag() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Tags: maps");
    sandbox.task("done", "Status: CLOSED");
    sandbox.ase("task request a edit drop the --force flag").success().says("task: requested \"edit\" of \"a\"");
    assert_eq!(sandbox.key("a", "Tags"), "maps, ase-agent-editor:pending");
    assert!(sandbox.task_text("a").ends_with("Data:      |4+\n    drop the --force flag\n"));
    for (arguments, complaint) in
        [("a edit", "needs a prompt"), ("done lint", "is finished"), ("a editor", "is taken"), ("x lint", "no task")]
    {
        sandbox.ase(&format!("task request {arguments}")).failure().says(complaint);
    }
}

#[test]
fn tasks_are_numbered_renamed_deleted_and_purged() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.sh("ase task newid -t cache-tiles,x 'Cache tiles now'"), "cache-tiles-2");
    sandbox.ase("task idscheme 'seq:T-%02d'").success();
    assert_eq!(sandbox.sh("ase task newid -v"), "scheme: seq:T-%02d\nid:     T-01\nmatch:  ^T-([0-9]{2,})$");
    sandbox.task("T-05", "");
    sandbox.ase("task rename T-05 open").success().says("does not conform");
    assert_eq!(sandbox.sh("ase task newid"), "T-06");
    sandbox.ase("task rename T-05 b").failure().says("task: no task \"T-05\"");
    sandbox.ase("task delete T-05").failure().says("task: no task \"T-05\"");

    ["old", "recent"].iter().for_each(|id| sandbox.task(id, "Status: CLOSED"));
    ["old", "open"].iter().for_each(|id| set_saved(&sandbox, id, SystemTime::now() - Duration::from_secs(40 * 86_400)));
    sandbox.ase("task purge 3w").failure().says("is no age");
    sandbox.ase("task purge 2m").success().says("purged 0 tasks");
    sandbox.ase("task purge").success().says("purged 1 task: old");
    sandbox.ase("task purge --all 1m").success().says("purged 1 task: open");
    assert_eq!(entries(&sandbox, ".ase/task"), "PROJECT.yaml TASK-recent.md");
}

#[test]
fn only_the_lifecycle_command_converts_statuses() {
    let sandbox = Sandbox::with_lifecycle("enterprise");
    sandbox.task("a", "");
    sandbox.ase("task status a qualified").success();
    sandbox.write(".ase/config.yaml", "# Ours.\nproject:\n  task:\n    lifecycle: team # for now\n");
    for command in ["list", "load a", "status a cancelled", "delete a", "purge --all 0h", "newid x", "idscheme any"] {
        sandbox.ase(&format!("task {command}")).failure().says("run \"ase task lifecycle team\" to convert them");
    }
    sandbox.ase("task lifecycle enterprise").success().says("converted 0 tasks");
    assert_eq!(sandbox.key("a", "Status"), "QUALIFIED");
    sandbox.ase("task lifecycle solo").success().says("converted 1 task");
    assert_eq!(sandbox.sh("ase task lifecycle; ase task status a"), "solo\nCLOSED");
    assert_eq!(sandbox.read(".ase/config.yaml"), "# Ours.\nproject:\n  task:\n    lifecycle: solo # for now\n");
    assert_eq!(entries(&sandbox, ".ase"), "config.yaml task");
}

#[test]
fn a_copy_writes_nothing_unless_all_can_be_copied() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Status: closed");
    sandbox.task("odd", "Status: WAT");
    sandbox.ase("task copy ase:.ase/task ase:copy").failure().says("task \"odd\"");
    sandbox.ase("task copy ase:.ase/task ase:./.ase/task").failure().says("both URLs");
    sandbox.ase("task copy ase:.ase/tsak ase:copy").failure().says("has no tasks");
    assert!(!sandbox.exists("copy"));
    sandbox.sh("ase task status odd open; ase task copy ase:.ase/task ase:copy");
    assert_eq!(entries(&sandbox, "copy"), "PROJECT.yaml TASK-a.md TASK-odd.md");
}

#[test]
fn a_copy_replaces_no_file_that_a_task_of_the_target_attaches() {
    let sandbox = Sandbox::new();
    for (store, id) in [(".ase/task", "a"), ("copy", "b")] {
        let text = "---\nType: text/vnd.ase.task\n---\n---\nType: image/png\nFile: shot.png\n";
        sandbox.write(format!("{store}/TASK-{id}.md"), text);
        sandbox.write(format!("{store}/shot.png"), id);
    }
    sandbox.ase("task copy ase:.ase/task ase:copy").failure().says("\"shot.png\", but task \"b\"");
    assert_eq!((sandbox.read("copy/shot.png"), sandbox.exists("copy/TASK-a.md")), ("b".to_owned(), false));
    sandbox.write("copy/shot.png", "a");
    sandbox.ase("task copy ase:.ase/task ase:copy").success();
}

#[cfg(feature = "net")]
#[test]
fn an_agent_at_the_relay_is_a_known_assignee() {
    let sandbox = Sandbox::new();
    sandbox.task("a", "Status: SHELVED");
    let relay = sandbox.spawn("agent relay start --foreground");
    relay.wait_for("its token is in");
    let output = relay.output();
    let address = output.split_once("http://").unwrap().1.split([' ', ',', ';', '\n']).next().unwrap();
    sandbox.write(".ase/config.yaml", format!("project: {{ id: p, users: ada, relay: {{ url: 'ase://{address}' }} }}"));
    sandbox.ase("task assign a robot").success().says("is not among project.users");

    let _agent =
        sandbox.spawn("agent adhoc start -f --name robot --state-incoming OPEN --prompt-text go --tool-command true");
    crate::support::eventually("it is known", || {
        !sandbox.ase("task assign a robot").success().stderr.contains("WARNING")
    });
}
