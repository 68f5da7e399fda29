# Two nodes on PostgreSQL, with Prometheus. Run ./make-secrets first; docs/deployment.md has the rest.
x-node: &node
  build: {context: ../.., target: server}
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    BULKHEAD_DATABASE: postgres://bulkhead@postgres/bulkhead?sslmode=disable
    PGPASSFILE: /run/secrets/pgpass
    BULKHEAD_MASTER_KEY_FILE: /run/secrets/master_key
    BULKHEAD_ADMIN_TOKEN_FILE: /run/secrets/admin_token
  secrets: [master_key, admin_token, pgpass]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  pids_limit: 8192
  stop_grace_period: 15s

services:
  node-a:
    <<: *node
    hostname: node-a
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["node-a:/var/lib/bulkhead", "workspaces:/var/lib/bulkhead/workspaces"]

  node-b:
    <<: *node
    hostname: node-b
    ports: ["127.0.0.1:8471:8470"]
    volumes: ["node-b:/var/lib/bulkhead", "workspaces:/var/lib/bulkhead/workspaces"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: bulkhead
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    secrets: [database_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database answers on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bulkhead]
      interval: 2s
      retries: 30

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    secrets: [metrics_token]
    volumes: ["../prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

volumes:
  node-a:
  node-b:
  workspaces:
  postgres:
  prometheus:

secrets:
  master_key: {file: secrets/master_key}
  admin_token: {file: secrets/admin_token}
  database_password: {file: secrets/database_password}
  pgpass: {file: secrets/pgpass}
  metrics_token: {file: secrets/metrics_token}
