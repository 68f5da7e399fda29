# Three profiles that work on one board. The lead talks to you and splits what you ask for; the others do the parts.
#
#   bulkhead apply -f examples/team.yaml
#   bulkhead secret set lead ANTHROPIC_API_KEY    # and the same for researcher and writer
#   bulkhead kanban board set team --members lead,researcher,writer --orchestrator lead
#   bulkhead serve
#
# Then, in another terminal:
#
#   bulkhead kanban create "A one-page comparison of heat pumps and gas boilers" --triage
#   bulkhead kanban list
#
# The orchestrator picks assignees by their descriptions.
name: teammate
template: true
model: {provider: anthropic, name: claude-sonnet-4-6}
budget: {daily_tokens: 2000000}
---
name: lead
extends: teammate
description: Plans the work, checks the parts and gives the final answer
soul: You lead a small team. Put larger requests on the board, and answer small ones yourself.
toolsets: [kanban, file, memory]
---
name: researcher
extends: teammate
description: Finds facts and figures on the web, and names their sources
soul: You research. Give each fact its source, and say what you could not confirm.
toolsets: [web, file]
---
name: writer
extends: teammate
description: Turns notes into clear documents
soul: You write plainly and briefly. Use only the facts that you are handed, and attach the document as a file.
toolsets: [file]
