
# Implements the planned tasks that are assigned to "developer".
developer:
    kind: adhoc
    type: phase
    lifecycle: team
    workdir: changeset
    state: { incoming: PLANNING, activity: IMPLEMENTING, success: IMPLEMENTED, failure: STALLED }
    assign: { required: true }
    prompt:
        skill: ase-task-implement
        args: "--next DONE{?changeset-type=branch: --changeset worktree}{?changeset-worktree: --worktree {changeset-worktree}} {id}"
    success: { criterion: status }
    attach: { changeset: changeset }
    finish: { commit: true }
