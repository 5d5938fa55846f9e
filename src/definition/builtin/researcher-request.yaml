title: Research a task on request
description: >-
  Works off "research" requests: looks into what a plan needs to know, attaches the findings and refines the plan
  with them. The prompt of a request can narrow the question, and may be empty.
type: request
workdir: source
request: { name: research, done: researched }
prompt:
  skill: ase-task-research
  args: '--refine{?source-dir: --int-source-dir "{source-dir}"} {id}:{?prompt: {prompt}}'
success:
  criterion: [exit, clean, attachment]
  match: 'status:\W*research attached\b'
attach: { expect: "text/markdown;research" }
