
# Estimates a task on request.
#estimate-on-request:
#    kind: estimator
#    mode: request

# Researches a task on request.
#research-on-request:
#    kind: researcher
#    mode: request

# An agent that is defined right here. `ase task request <id> lint <focus>` calls it.
#lint:
#    kind: adhoc
#    type: request
#    workdir: source
#    prompt: { text: "Lint the code that task {id} changes. Focus on: {prompt}" }
#    success: { criterion: [exit, clean] }
#    attach: { output: lint-report }
