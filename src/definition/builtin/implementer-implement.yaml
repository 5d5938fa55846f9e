title: Implement planned tasks
description: >-
  Carries out the plan of a task in its changeset, once the task is estimated and its predecessors are integrated, or
  are implemented on the branch that it starts from. Work on a branch is committed. A task that fails is stalled.
lifecycle: enterprise
workdir: changeset
params:
  effort-wait: { desc: whether a task waits for its estimate, default: true, allow: [true, false] }
  review: { desc: whether to review the changes afterwards, default: false, allow: [true, false] }
  analyze: { desc: whether to analyze the changes afterwards, default: false, allow: [true, false] }
  lint: { desc: whether to lint the changes afterwards, default: false, allow: [true, false] }
state: { incoming: PLANNED, activity: IMPLEMENTING, success: IMPLEMENTED, failure: STALLED, passed: IMPLEMENTED }
tag: { name: ase-agent-implementer }
prompt:
  skill: ase-task-implement
  args: "--next DONE{?changeset-type=branch: --changeset worktree}{?changeset-worktree: --worktree {changeset-worktree}} {id}"
followup:
  - skill: ase-repo-review
    args: "--auto --branch {changeset-name} --staged --unstaged"
    when: ["{param:review}", "{?changeset-type=branch:true}"]
  - skill: ase-repo-review
    args: "--auto --staged --unstaged{?changeset-worktree: --worktree {changeset-worktree}}"
    when: ["{param:review}", "{?changeset-type=worktree:true}"]
  - skill: ase-code-analyze
    args: "--auto --no-changelog -S MEDIUM --prefix implementer --unstaged{?changeset-worktree: --worktree {changeset-worktree}}"
    when: ["{param:analyze}", "{?changeset-type=worktree:true}{?changeset-type=branch:true}"]
  - skill: ase-code-lint
    args: "--auto --no-changelog --unstaged{?changeset-worktree: --worktree {changeset-worktree}}"
    when: ["{param:lint}", "{?changeset-type=worktree:true}{?changeset-type=branch:true}"]
success: { criterion: status }
attach: { changeset: changeset }
finish: { commit: true }
