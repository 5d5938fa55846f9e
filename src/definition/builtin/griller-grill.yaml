definition: builtin:condenser-condense
title: Question a plan
description: >-
  Puts up to three rounds of questions to a plan, answers them from the code and works the answers in.
  It takes only drafted tasks that are assigned to it, and hands them back drafted, untagged and unassigned.
prompt:
  skill: ase-task-grill
  args: "--ground --auto --rounds 3 --until MUST --diff --next DONE {id}"
