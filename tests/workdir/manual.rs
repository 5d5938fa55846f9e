//! The examples that use Git in ase-agent-adhoc(1) of @rse/ase 2.0.0 (Ralf S. Engelschall, Apache-2.0), as written.

use super::*;
use crate::support::eventually;

const REVIEWER: &str = r#"ase agent adhoc start -n reviewer --state-incoming IMPLEMENTED \
    --state-activity QUALIFYING --state-phase QUALIFIED --workdir changeset-read \
    --prompt-skill ase-repo-review --prompt-args "{?changeset-type=branch:--branch {changeset-name}}" \
    --verdict-label "REVIEW VERDICT" --state-verdict APPROVE=QUALIFIED --state-verdict REJECT=DECLINED \
    --success-criterion exit --success-criterion verdict"#;
const DERIVED_REVIEWER: &str =
    "ase agent adhoc start -n reviewer -D builtin:qualifier-qualify --tag-name ase-agent-reviewer";
const LINTER: &str = r#"ase agent adhoc start -n linter --type request --request-name lint --workdir source \
    --prompt-text "Lint the source code changed by task {id} with focus on: {prompt}" \
    --success-criterion exit --success-criterion clean --attach-output lint-report"#;

/// An agent in the background, stopped on drop.
struct Background<'a>(&'a Project, &'a str);

impl<'a> Background<'a> {
    fn start(project: &'a Project, command: &str, stop: &'a str) -> Self {
        let agent = Self(project, stop);
        project.sh(command);
        agent
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        self.0.ase(self.1);
    }
}

/// T1 has work on its branch, and T2 has none.
fn implemented() -> Project {
    let project = Project::for_agents();
    project
        .sh("git switch -qc good; echo work of T1 > T1.txt; git add T1.txt; git commit -qm work; git switch -q main");
    project.task("T1", "Status: IMPLEMENTED\nTags: security\nChangeset: branch:good");
    project.task("T2", "Status: IMPLEMENTED\nTags: security\nChangeset: branch:feature");
    project
}

#[track_caller]
fn wait_for_state(project: &Project, id: &str, state: &str) {
    eventually(&format!("{id} is {state}"), || project.state(id) == state);
}

#[test]
fn the_reviewers_of_the_command_line_decide_by_their_verdict() {
    for command in [REVIEWER, DERIVED_REVIEWER] {
        let project = implemented();
        let _agent = Background::start(&project, command, "agent adhoc stop -n reviewer");
        wait_for_state(&project, "T1", "QUALIFIED|security, ase-agent-reviewer:approve|");
        wait_for_state(&project, "T2", "DECLINED|security, ase-agent-reviewer:reject|");
    }
}

#[test]
fn the_reviewer_file_waits_for_a_branch_and_wants_a_finding() {
    for (options, rejected) in
        [("-p 2", "ase-agent-reviewer"), ("--params severity=MEDIUM", "ase-agent-reviewer:reject")]
    {
        let project = implemented();
        project.task("T0", "Status: IMPLEMENTED\nTags: security");
        project.task("T3", "Status: IMPLEMENTED\nChangeset: branch:good");
        project.write(".ase/agents/reviewer.mts", include_str!("manual/reviewer.mts"));
        let _agent = Background::start(&project, &format!("ase agent reviewer start {options}"), "agent reviewer stop");
        wait_for_state(&project, "T1", "IMPLEMENTED|security, ase-agent-reviewer:approve|");
        wait_for_state(&project, "T2", &format!("IMPLEMENTED|security, {rejected}|"));
        let log = project.ase("agent reviewer log").says(r#"task "T0" waits for a "branch:" changeset"#).stdout;
        assert_eq!(log.contains("rejecting review without HIGH findings"), options == "-p 2");
        assert_eq!([project.state("T0"), project.state("T3")], ["IMPLEMENTED|security|", "IMPLEMENTED||"]);
    }
}

#[test]
fn the_linters_attach_their_report() {
    for (command, stop) in [(LINTER, "agent adhoc stop -n linter"), ("ase agent linter start", "agent linter stop")] {
        let project = implemented();
        if command != LINTER {
            project.write(".ase/agents/linter.yaml", include_str!("manual/linter.yaml"));
        }
        let _agent = Background::start(&project, command, stop);
        project.ase("task request T1 lint unused names").success();
        wait_for_state(&project, "T1", "IMPLEMENTED|security|");
        assert_eq!(project.read("../prompts"), "Lint the source code changed by task T1 with focus on: unused names\n");
        assert_has(project.task_text("T1"), r#"kind="lint-report""#);
        assert_has(project.task_text("T1"), "    Looked at a.txt\n");
    }
}
