# Adds Chromium to compose.yaml, and lets bubblewrap work, without which a local browser is refused:
#   docker compose -f compose.yaml -f browser.yaml up -d --build
# This weakens the wall between the container and its host; see docs/deployment.md.
services:
  bulkhead:
    build: {context: ../.., target: chromium}
    image: bulkhead:chromium
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
