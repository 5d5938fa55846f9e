definition: builtin:condenser-condense
title: Write a plan afresh
description: >-
  Discards the wording of a plan and writes a new one for the same aim, checked against the code.
  It takes only drafted tasks that are assigned to it, and hands them back drafted, untagged and unassigned.
prompt:
  skill: ase-task-reboot
  args: "--ground --next DONE {id}"
success: { criterion: status }
