# A Slack app for one profile, in Socket Mode. docs/slack.md says what to change for the Events API.
display_information:
  name: Bulkhead
features:
  bot_user:
    display_name: bulkhead
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  # Slack keeps /status for itself, so that one is /bulkhead status.
  slash_commands:
    - {command: /bulkhead, description: Run any command or skill, usage_hint: status}
    - {command: /new, description: Start a new conversation}
    - {command: /stop, description: Stop the answer in progress}
    - {command: /retry, description: Answer the last message again}
    - {command: /undo, description: Take back the last message and its answer}
    - {command: /compress, description: Replace the conversation with a summary}
    - {command: /model, description: Show or choose the model, usage_hint: "[name]"}
    - {command: /skill, description: Use a skill, usage_hint: "name [task]"}
    - {command: /approve, description: Let a waiting command run, usage_hint: "[once|session|always] [id]"}
    - {command: /deny, description: Refuse a waiting command, usage_hint: "[id]"}
    - {command: /usage, description: Show the tokens used}
    - {command: /whoami, description: Show your id and role}
    - {command: /sethome, description: Send notices to this chat}
    - {command: /topup, description: Add to a budget until it resets}
    - {command: /pair, description: Let a stranger in by their code, usage_hint: "[code] [guest|member|owner]"}
    - {command: /cron, description: "List, add and change scheduled jobs", usage_hint: help}
    - {command: /kanban, description: "List, make and answer tasks", usage_hint: list}
    - {command: /curator, description: "Review, pin and restore skills"}
    - {command: /help, description: List the commands}
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - chat:write
      - commands
      - files:read
      - files:write
      - groups:history
      - im:history
      - im:write
      - mpim:history
      - users:read
settings:
  socket_mode_enabled: true
  token_rotation_enabled: false
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - app_uninstalled
      - message.channels
      - message.groups
      - message.im
      - message.mpim
      - tokens_revoked
