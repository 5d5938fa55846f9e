definition: builtin:integrator-squash
title: Integrate qualified tasks by merging
description: >-
  Merges the changeset of a qualified task into its target, one task at a time. A task that cannot be integrated is
  deferred.
prompt:
  args: "--next DONE --mode merge{?changeset-worktree: --worktree {changeset-worktree}} {id}"
