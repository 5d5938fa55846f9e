
# Each of these reworks the plan of a task that is assigned to it.
rebooter:
condenser:
griller:
researcher:
    mode: phase

# These take a planned task through to its integration.
implementer:
    mode: implement
    parallel: 2
qualifier:
    mode: judge
    parallel: 2
integrator:
    mode: squash
