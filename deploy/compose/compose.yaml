# One node on SQLite. Run ./make-secrets first; docs/deployment.md has the rest.
services:
  bulkhead:
    build: {context: ../.., target: server}
    image: bulkhead
    restart: unless-stopped
    ports: ["127.0.0.1:8470:8470"]
    environment:
      BULKHEAD_MASTER_KEY_FILE: /run/secrets/master_key
      BULKHEAD_ADMIN_TOKEN_FILE: /run/secrets/admin_token
    secrets: [master_key, admin_token]
    volumes: ["data:/var/lib/bulkhead"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 8192
    stop_grace_period: 15s

volumes:
  data:

secrets:
  master_key: {file: secrets/master_key}
  admin_token: {file: secrets/admin_token}
