title: Estimate planned tasks
description: >-
  Gives each planned task that lacks one an Effort from XS to XL. It claims nothing, so other agents can work on a
  task meanwhile. Epics and empty plans are left out.
unclaimed: true
state: { incoming: PLANNED }
tag: { name: ase-agent-estimator, success: none }
prompt:
  skill: ase-task-estimate
  args: "{id}"
success: { criterion: [exit, clean] }
