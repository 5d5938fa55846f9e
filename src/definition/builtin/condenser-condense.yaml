title: Shorten a plan
description: >-
  Rewrites a plan in fewer words without changing what it asks for.
  It takes only drafted tasks that are assigned to it, and hands them back drafted, untagged and unassigned.
lifecycle: enterprise
state: { incoming: DRAFTED, activity: PLANNING, success: DRAFTED, failure: DRAFTED }
tag: { success: none, failure: none }
assign: { required: true }
prompt:
  skill: ase-task-condense
  args: "--next DONE {id}"
success: { criterion: [exit, clean] }
