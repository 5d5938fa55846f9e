title: Review implemented tasks
description: >-
  Reviews the changeset of an implemented task and records the verdict, approve or reject, as the value of its tag.
  The task stays implemented, so that a person decides.
lifecycle: enterprise
workdir: changeset-read
state:
  incoming: IMPLEMENTED
  activity: QUALIFYING
  success: IMPLEMENTED
  failure: IMPLEMENTED
  phase: QUALIFIED
  passed: QUALIFIED
tag: { name: ase-agent-qualifier }
prompt:
  skill: ase-repo-review
  args: "{?changeset-type=branch:--branch {changeset-name}}"
verdict: { label: REVIEW VERDICT, allow: [APPROVE, REJECT] }
success: { criterion: [exit, verdict] }
