# yaml-language-server: $schema=.editor/agent.schema.json
#
# ase agent $KIND check              shows all values and where they come from, or all faults
# ase agent $KIND start --dry-run    shows which tasks it would take, and their prompts
# ase agent $KIND start              runs it

# Each option below replaces the one of this definition.
definition: $BASE

# Take only the tasks that have this tag.
# tag:
#   require: $KIND

# Run this in the working directory before each prompt.
# prepare:
#   run: npm ci
