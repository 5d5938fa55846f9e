title: Draft the changes of planned tasks
description: >-
  Works out the changes that a plan calls for and attaches them as a diff, without touching any file. The task stays
  planned. One that has a draft already is left alone.
lifecycle: enterprise
workdir: source
params:
  effort-wait: { desc: whether a task waits for its estimate, default: true, allow: [true, false] }
state:
  incoming: PLANNED
  activity: IMPLEMENTING
  success: PLANNED
  failure: PLANNED
  phase: IMPLEMENTED
  passed: IMPLEMENTED
tag: { name: ase-agent-implementer-draft, success: none }
prompt:
  skill: ase-task-implement
  args: "--next DONE --draft --stateless {id}"
success: { criterion: [exit, attachment] }
attach: { skip: "text/x-diff;draft", expect: "text/x-diff;draft" }
