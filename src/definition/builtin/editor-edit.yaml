title: Edit a plan on request
description: >-
  Works off "edit" requests: changes the plan as the prompt of the request asks, with the task's source at hand. A
  request that leaves the plan as it was has failed.
type: request
workdir: source
request: { name: edit, done: edited }
prompt:
  skill: ase-task-edit
  args: '--plan REFINE --next DONE{?source-dir: --int-source-dir "{source-dir}"} {id}: {prompt}'
success: { criterion: [clean, changed] }
