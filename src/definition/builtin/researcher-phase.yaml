definition: builtin:condenser-condense
title: Research a task
description: >-
  Looks into what a plan needs to know, attaches the findings and refines the plan with them.
  It takes only drafted tasks that are assigned to it, and hands them back drafted, untagged and unassigned.
workdir: source
prompt:
  skill: ase-task-research
  args: '--refine{?source-dir: --int-source-dir "{source-dir}"} {id}'
success:
  criterion: [exit, clean, attachment]
  match: 'status:\W*research attached\b'
attach: { expect: "text/markdown;research" }
