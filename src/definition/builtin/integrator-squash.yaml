title: Integrate qualified tasks by squashing
description: >-
  Brings the changeset of a qualified task into its target as a single commit, one task at a time. A task that cannot
  be integrated is deferred.
lifecycle: enterprise
workdir: target
serial: true
state: { incoming: QUALIFIED, activity: INTEGRATING, success: INTEGRATED, failure: DEFERRED, passed: INTEGRATED }
tag: { name: ase-agent-integrator }
prompt:
  skill: ase-task-integrate
  args: "--next DONE --mode squash{?changeset-worktree: --worktree {changeset-worktree}} {id}"
success:
  criterion: exit
  match: 'status:\W*plan integrated\b'
attach: { changeset: changeset }
