//! The built-in agents as separate processes of the binary, with a scripted tool that does the skills' Git work.

use nix::sys::signal::Signal;

use super::*;
use crate::support::{Finished, eventually};

const PLANNED: &str = "Status: PLANNED\nEffort: S\n";
const ON_BRANCH: &str = "Source: branch:main\nChangeset: branch:work/{id}";
const IMPLEMENTER: &str = "implementer start --params effort-wait=false";

impl Project {
    /// With an origin, the `enterprise` model and the scripted tool.
    pub(super) fn for_agents() -> Self {
        let project = Self::with_origin();
        project.write(".ase/config.yaml", "project:\n  task:\n    lifecycle: enterprise\n");
        let (root, ase) = (project.root.display(), env!("CARGO_BIN_EXE_ase"));
        project.program("claude", &format!("project='{root}' ase='{ase}'\n{}", include_str!("skills.sh")));
        project
    }

    /// Runs an agent until it has nothing left to do.
    pub(super) fn run(&self, agent: &str) -> Finished {
        self.spawn(&format!("agent {agent} --foreground --one-shot")).finish().success()
    }

    fn status(&self, id: &str) -> String {
        self.ase(&format!("task status {id}")).success().stdout.trim().to_owned()
    }

    /// Runs the three agents side by side until these tasks are integrated.
    fn integrate(&self, ids: &[&str], implementer: &str, mode: &str, all: &str) {
        let agents = [
            &format!("{IMPLEMENTER} {implementer}"),
            "qualifier start -m qualify",
            &format!("integrator start -m {mode}"),
        ]
        .map(|agent| self.spawn(&format!("agent {agent} {all} --foreground")));
        let output = || agents.iter().map(|agent| agent.output()).collect::<String>();
        eventually("all tasks are integrated", || {
            assert!(!output().contains("WARNING") && !output().contains("ERROR"), "{}", output());
            let settled = |text: String| text.contains("INTEGRATED\n") && !text.contains(":active");
            ids.iter().all(|id| settled(self.ase(&format!("task load {id}")).stdout))
        });
        for agent in agents {
            assert!(!agent.stop(Signal::SIGTERM).success().stdout.contains("ERROR"));
        }
    }
}

#[test]
fn branches_go_from_planned_to_integrated_in_each_mode() {
    for (mode, subject, commits) in
        [("merge", "Merge T1", "5"), ("rebase", "CRAFTING: Work on T1 (T1)", "3"), ("squash", "Squash T1", "3")]
    {
        let project = Project::for_agents();
        project.sh("git switch -q feature; echo mine > uncommitted");
        project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
        project.task("T2", &format!("{PLANNED}{ON_BRANCH}"));
        project.integrate(&["T1", "T2"], "-p 2", mode, "");

        assert_eq!(project.sh("git show main:T1.txt main:T2.txt"), "work of T1\nwork of T2");
        assert_has(project.sh("git log --format=%s main"), subject);
        assert_eq!(project.sh("git rev-list --count main"), commits);
        assert_eq!(project.sh("git branch; cat uncommitted"), "* feature\n  main\nmine");
        assert_eq!(project.worktree_count(), 1);
        let tags = "ase-agent-implementer, ase-agent-qualifier:approve, ase-agent-integrator";
        assert_eq!(project.state("T1"), format!("INTEGRATED|{tags}|"));
        let text = project.task_text("T1");
        assert_eq!((text.matches(r#"kind="changeset""#).count(), text.matches(", merged ").count()), (1, 1), "{text}");
        assert!(text.contains("    +++ b/T1.txt") && !text.contains("T2.txt"), "{text}");
    }
}

#[test]
fn tasks_take_turns_in_the_working_copy_or_get_worktrees_of_their_own() {
    for implementer in ["", "-p 2"] {
        let project = Project::for_agents();
        project.task("T1", PLANNED);
        project.task("T2", PLANNED);
        project.integrate(&["T1", "T2"], implementer, "squash", "");
        for id in ["T1", "T2"] {
            assert_eq!(project.sh(&format!("git log --grep {id} --format= --name-only")), format!("{id}.txt"));
        }
        assert_eq!(project.read("../prompts").contains("--worktree T1 T1"), !implementer.is_empty());
    }
}

#[test]
fn a_draft_is_reviewed_in_a_temporary_worktree() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}Changeset: attachment:draft"));
    project.run(&format!("{IMPLEMENTER} -m draft"));
    assert_eq!(project.state("T1"), "PLANNED||");
    project.ase("task status T1 IMPLEMENTED").success();
    project.run("qualifier start").says("+work of T1");
    assert_eq!(project.state("T1"), "IMPLEMENTED|ase-agent-qualifier:approve|");
    assert_eq!((project.worktree_count(), project.exists("T1.txt")), (1, false));
}

#[test]
fn the_editor_and_the_researcher_read_the_source_branch() {
    let project = Project::for_agents();
    project.task("T1", "Status: DRAFTED\nSource: branch:feature");
    project.task("T2", "Status: DRAFTED\nSource: branch:feature\nAssignee: researcher");
    project.ase("task request T1 edit be precise").success();
    project.run("editor start");
    assert_has(project.task_text("T1"), "The plan for two.");
    project.ase("task request T1 research").success();
    project.run("researcher start -m request");
    project.run("researcher start");
    for id in ["T1", "T2"] {
        assert_has(project.task_text(id), "    Found two\n");
        assert_eq!(project.state(id), "DRAFTED||");
    }
    assert_eq!(project.worktree_count(), 1);
}

#[test]
fn an_interrupt_commits_what_there_is() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
    project.write("../meanwhile", "echo halfway; sleep 600");
    let agent = project.spawn(&format!("agent {IMPLEMENTER} --foreground"));
    agent.wait_for("halfway");
    agent.stop(Signal::SIGINT).success();
    assert_eq!((project.state("T1"), project.sh("git show work/T1:T1.txt")), ("PLANNED||".into(), "work of T1".into()));
    assert_has(project.task_text("T1"), ", partial\n");
}

#[test]
fn a_failing_commit_hook_fails_the_task_and_keeps_the_work() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
    project.hook(".git", "pre-commit", "echo lint says no; exit 1");
    project.run(&format!("{IMPLEMENTER} --finish-failure 'touch failed'"));
    assert_eq!(project.state("T1"), "IMPLEMENTED|ase-agent-implementer:failed|");
    assert_has(project.task_text("T1"), "lint says no");
    assert_has(project.task_text("T1"), "preserved in the worktree");
    assert!(project.exists("failed") && project.exists(".ase/worktree/work-T1/T1.txt"));
}

#[test]
fn a_one_shot_agent_waits_for_the_hold_of_another_process_until_that_dies() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}Changeset: branch:feature"));
    project.task("T2", "Status: QUALIFIED\nChangeset: branch:feature");
    project.write("../meanwhile", "rm T1.txt; cd /; echo halfway; while [ -d $project ] && echo; do sleep 0.1; done");
    let holder = project.spawn(&format!("agent {IMPLEMENTER} --foreground"));
    holder.wait_for("halfway");
    let waiter = project.spawn("agent integrator start --foreground --one-shot");
    waiter.wait_for(r#"task "T2" waits for the changeset branch "feature" used by another task"#);
    holder.stop(Signal::SIGKILL);
    waiter.finish().success();
    assert_eq!((project.status("T2"), project.read("b.txt")), ("INTEGRATED".into(), "two\n".into()));
}

#[test]
fn an_inherited_git_dir_does_not_mislead_the_tool() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
    project.write("../meanwhile", "git add .; git commit -qm 'by the tool'");
    let mut command = project.ase_command(&format!("agent {IMPLEMENTER} --foreground --one-shot"));
    Finished::of(command.env("GIT_DIR", project.root.join(".git")).env("GIT_INDEX_FILE", ".git/index")).success();
    assert_eq!(project.sh("git show -s --format=%s main work/T1"), "first\nby the tool");
}

#[test]
fn an_agent_that_is_killed_at_any_git_command_loses_nothing() {
    for step in 0.. {
        let project = Project::for_agents();
        project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
        project.stop_git_at(step, "kill -9 $PPID; exit");
        let killed = project.spawn(&format!("agent {IMPLEMENTER} --foreground --one-shot")).finish().code.is_none();
        project.write("../step", "");
        let log = project.run(IMPLEMENTER).stdout + project.task_text("T1").as_str();
        if project.sh("git show work/T1:T1.txt || true") == "work of T1" {
            assert_eq!(project.worktree_count(), 1, "step {step}: {log}");
        } else {
            assert_eq!(project.read(".ase/worktree/work-T1/T1.txt"), "work of T1\n", "step {step}");
            assert_has(&log, "preserved in the worktree");
            assert_eq!(project.state("T1"), "IMPLEMENTED|ase-agent-implementer:failed|", "step {step}");
        }
        if !killed {
            assert!(step > 10);
            break;
        }
    }
}

#[test]
fn an_integrator_that_is_killed_at_any_git_command_leaves_the_target_usable() {
    for step in 0.. {
        let project = Project::for_agents();
        project.sh("git switch -q --detach");
        project.task("T1", "Status: QUALIFIED\nChangeset: branch:feature\nTarget: branch:main");
        project.stop_git_at(step, "kill -9 $PPID; exit");
        let killed = project.spawn("agent integrator start --foreground --one-shot").finish().code.is_none();
        project.write("../step", "");
        let log = project.run("integrator start").stdout;
        assert_eq!(project.sh("git log --format=%s main"), "Squash T1\nfirst", "step {step}: {log}");
        assert_eq!((project.status("T1"), project.worktree_count()), ("INTEGRATED".into(), 1), "step {step}: {log}");
        if !killed {
            assert!(step > 10);
            break;
        }
    }
}

#[cfg(feature = "net")]
#[test]
fn agents_with_clones_of_their_own_meet_on_the_origin() {
    let project = Project::for_agents();
    project.task("T1", &format!("{PLANNED}{ON_BRANCH}"));
    let server = project.spawn("task store start --foreground");
    server.wait_for("running on http://127.0.0.1:");
    let output = server.output();
    let port: String = output.split("127.0.0.1:").nth(1).unwrap().chars().take_while(char::is_ascii_digit).collect();
    let store = format!("    store:\n      url: ase://127.0.0.1:{port}\n  id: demo\n");
    project.write(".ase/config.yaml", project.read(".ase/config.yaml") + store.as_str());
    project.sh("ase task save T1 < .ase/task/TASK-T1.md");

    project.ase("agent implementer start --repo ../missing.git").failure().says(r#"option "--repo": cannot clone"#);
    project.integrate(&["T1"], "", "squash", "--repo ../origin.git --tempdir ../temp");
    assert_eq!(project.sh("cd ../origin.git; git branch; git show main:T1.txt"), "feature\n* main\nwork of T1");
    assert_eq!(project.sh("git rev-list --count main; ls ../temp 2> /dev/null || true"), "1");
    server.stop(Signal::SIGTERM);
}
