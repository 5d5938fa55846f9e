# The agents that `ase agent fleet start` keeps running.
#
# A section other than fleet, relay and default is an agent of that name. Its keys are `kind`, which defaults to the
# name, and the long options of `ase agent <kind> start`. Relative paths start from the folder of this file.

# Lets task boards and `ase agent ps` see the agents. It needs project.id in .ase/config.yaml.
relay:

# What each agent gets unless it says otherwise.
default:
    tool: $TOOL
    parallel: 1
    timeout: 60m

# Works off the edit requests attached to tasks.
editor:

# Estimates each task that has no Effort.
estimator:
    mode: phase
