# yaml-language-server: $schema=.editor/agent.schema.json
#
# ase agent $KIND check              shows all values, or all faults
# ase agent $KIND start --dry-run    shows which tasks it would take, and their prompts
# ase agent $KIND start              runs it
title: Review plans

# It takes each task in this state once, and marks it with a tag. `success` and `failure` would move the task on.
state:
  incoming: $STATE

# `--params focus=security` sets this.
params:
  focus: { desc: what the review looks for, default: gaps and risks }

# A template. `skill` and `args`, or `file`, can take the place of `text`.
prompt:
  text: |
    Review the plan of task {id}, "{title}", for {param:focus}. Change no file.
    The command `ase task load '{id}'` prints it.

# The answer is kept in the task.
attach:
  output: review
