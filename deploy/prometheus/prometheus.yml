global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The rules and the dashboard expect this name.
  - job_name: bulkhead
    authorization:
      credentials_file: /run/secrets/metrics_token
    static_configs:
      - targets: ["node-a:8470", "node-b:8470"]
