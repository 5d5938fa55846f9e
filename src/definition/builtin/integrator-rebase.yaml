definition: builtin:integrator-squash
title: Integrate qualified tasks by rebasing
description: >-
  Replays the changeset of a qualified task on top of its target, one task at a time. A task that cannot be
  integrated is deferred.
prompt:
  args: "--next DONE --mode rebase{?changeset-worktree: --worktree {changeset-worktree}} {id}"
