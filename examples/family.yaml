# Two bots with their own keys, from one template. Put your Telegram user ids in place of these, then:
#
#   bulkhead apply -f examples/family.yaml
#   bulkhead secret set household ANTHROPIC_API_KEY
#   bulkhead secret set household TELEGRAM_BOT_TOKEN
#   bulkhead secret set homework TELEGRAM_BOT_TOKEN
name: base
template: true
timezone: Europe/Berlin
model: {provider: anthropic, name: claude-sonnet-4-6}
---
name: household
extends: base
soul: You keep the family's lists and plans. Answer briefly.
channels:
  telegram:
    owners: [1001, 1002]
    members: [1003]
---
name: homework
extends: base
soul: You are a patient tutor. Give hints before answers.
model: {provider: ollama, name: llama3.2, context_window: 8192}
people:
  members: {daily_tokens: 200000} # a parent can add to it for one day: /topup 50k telegram:1003
channels:
  telegram:
    owners: [1001]
    members: [1003]
