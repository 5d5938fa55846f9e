title: Estimate a task on request
description: >-
  Works off "estimate" requests: gives the task a new Effort from XS to XL, whether or not it has one. The prompt of
  a request is not used.
type: request
request: { name: estimate, done: estimated }
prompt:
  skill: ase-task-estimate
  args: "--force {id}"
success:
  criterion: [exit, clean]
  match: 'status:\W*effort estimated\b'
