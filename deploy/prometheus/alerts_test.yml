# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a bot stays deaf across states and nodes, and a short failure is not reported
    interval: 1m
    input_series:
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="a",profile="acme",platform="slack",state="degraded"}', values: 1x2 stale}
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="b",profile="acme",platform="slack",state="connecting"}', values: _x3 1 stale}
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="b",profile="acme",platform="slack",state="failed"}', values: _x4 1x3 stale}
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="a",profile="brief",platform="slack",state="degraded"}', values: 1x3 stale}
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="a",profile="well",platform="slack",state="connected"}', values: 1x9}
      - {series: 'bulkhead_channel_state{job="bulkhead",instance="a",profile="paused",platform="slack",state="stopped"}', values: 1x9}
    alert_rule_test:
      - {alertname: BulkheadBotDeaf, eval_time: 4m}
      - alertname: BulkheadBotDeaf
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bulkhead, profile: acme, platform: slack, severity: critical}
            exp_annotations: {summary: The slack bot of acme hears nothing. `bulkhead status` has the cause.}
      - {alertname: BulkheadBotDeaf, eval_time: 9m}

  - name: an old queue is one alert, though each node reports it
    interval: 1m
    input_series:
      - {series: 'bulkhead_queue_oldest_age_seconds{job="bulkhead",instance="a",queue="inbox"}', values: 0+60x20}
      - {series: 'bulkhead_queue_oldest_age_seconds{job="bulkhead",instance="b",queue="inbox"}', values: 0+60x20}
      - {series: 'bulkhead_queue_oldest_age_seconds{job="bulkhead",instance="a",queue="outbox"}', values: 400x20}
      - {series: 'bulkhead_queue_oldest_age_seconds{job="bulkhead",instance="b",queue="outbox"}', values: 400x20}
    alert_rule_test:
      - {alertname: BulkheadQueueOld, eval_time: 15m}
      - alertname: BulkheadQueueOld
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: bulkhead, queue: inbox, severity: warning}
            exp_annotations: {summary: A message has been in the inbox for 16m 0s. `bulkhead status` shows whose.}

  - name: a late job is reported, and the delay of a failover is not
    interval: 1m
    input_series:
      - {series: 'bulkhead_job_lag_seconds{job="bulkhead",instance="a",profile="acme"}', values: 0+60x5}
      - {series: 'bulkhead_job_lag_seconds{job="bulkhead",instance="b",profile="acme"}', values: 0+60x5}
      - {series: 'bulkhead_job_lag_seconds{job="bulkhead",instance="a",profile="moved"}', values: 12x5}
    alert_rule_test:
      - {alertname: BulkheadJobsLate, eval_time: 3m}
      - alertname: BulkheadJobsLate
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: bulkhead, profile: acme, severity: warning}
            exp_annotations: {summary: A job of acme is 4m 0s late. See `bulkhead status` and `bulkhead nodes`.}

  - name: a budget runs low, is spent, and resets
    interval: 1m
    input_series:
      - {series: 'bulkhead_budget_used_ratio{job="bulkhead",instance="a",profile="acme",cap="daily_usd"}', values: 0.79 0.8 0.97 0}
    alert_rule_test:
      - {alertname: BulkheadBudgetLow, eval_time: 0m}
      - alertname: BulkheadBudgetLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: bulkhead, profile: acme, cap: daily_usd, severity: warning}
            exp_annotations: {summary: acme has used 80% of daily_usd.}
      - {alertname: BulkheadBudgetSpent, eval_time: 1m}
      - alertname: BulkheadBudgetSpent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: bulkhead, profile: acme, cap: daily_usd, severity: critical}
            exp_annotations: {summary: "acme is about to be refused, or is already, by daily_usd."}
      - {alertname: BulkheadBudgetLow, eval_time: 3m}

  - name: one bug is reported, even from before the first scrape, until a restart
    interval: 1m
    input_series:
      - {series: 'bulkhead_unscoped_reads_total{job="bulkhead",instance="a",resource="secrets"}', values: 1 1 0}
      - {series: 'bulkhead_unscoped_reads_total{job="bulkhead",instance="a",resource="store"}', values: 0x9}
      - {series: 'bulkhead_panics_total{job="bulkhead",instance="a"}', values: 0 1}
    alert_rule_test:
      - alertname: BulkheadUnscopedRead
        eval_time: 0m
        exp_alerts:
          - exp_labels: {job: bulkhead, instance: a, resource: secrets, severity: critical}
            exp_annotations: {summary: "a refused a read of secrets with no profile. Report this bug, with the log."}
      - {alertname: BulkheadUnscopedRead, eval_time: 2m}
      - {alertname: BulkheadPanic, eval_time: 0m}
      - alertname: BulkheadPanic
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: bulkhead, instance: a, severity: warning}
            exp_annotations: {summary: "a recovered from a panic. Report this bug, with the log."}

  - name: a lapsed lease is reported for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'bulkhead_lease_lapses_total{job="bulkhead",instance="a"}', values: 0 0 1x20}
    alert_rule_test:
      - {alertname: BulkheadLeaseLapsed, eval_time: 1m}
      - alertname: BulkheadLeaseLapsed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: bulkhead, instance: a, severity: warning}
            exp_annotations: {summary: a stopped its work because it could not renew its lease. Check the database and the node's load.}
      - {alertname: BulkheadLeaseLapsed, eval_time: 18m}

  - name: profiles are counted once, though each node counts them all
    interval: 1m
    input_series:
      - {series: 'bulkhead_profiles{job="bulkhead",instance="a",state="ready"}', values: 8x9}
      - {series: 'bulkhead_profiles{job="bulkhead",instance="b",state="ready"}', values: 8x9}
      - {series: 'bulkhead_profiles{job="bulkhead",instance="a",state="broken"}', values: 2x9}
      - {series: 'bulkhead_profiles{job="bulkhead",instance="b",state="broken"}', values: 2x9}
      - {series: 'bulkhead_profiles_held{job="bulkhead",instance="a"}', values: 5x9}
      - {series: 'bulkhead_profiles_held{job="bulkhead",instance="b"}', values: 5x3 2x5}
    alert_rule_test:
      - {alertname: BulkheadProfilesUnheld, eval_time: 5m}
      - alertname: BulkheadProfilesUnheld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bulkhead, severity: critical}
            exp_annotations: {summary: 3 profiles run on no node that is scraped. See `bulkhead nodes`.}
      - {alertname: BulkheadProfileBroken, eval_time: 4m}
      - alertname: BulkheadProfileBroken
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: bulkhead, severity: warning}
            exp_annotations: {summary: 2 profiles are set aside for their settings. `bulkhead status` has the cause.}

  - name: one node goes down, and then the other loses the database
    interval: 1m
    input_series:
      - {series: 'up{job="bulkhead",instance="a"}', values: 1 0x9}
      - {series: 'up{job="bulkhead",instance="b"}', values: 1x9}
      - {series: 'up{job="other",instance="c"}', values: 0x9}
      - {series: 'bulkhead_queue_depth{job="bulkhead",instance="b",queue="inbox"}', values: 0x4 stale}
    alert_rule_test:
      - {alertname: BulkheadNodeDown, eval_time: 2m}
      - alertname: BulkheadNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: bulkhead, instance: a, severity: critical}
            exp_annotations: {summary: "a cannot be scraped. Check the node, the database and the metrics token."}
      - {alertname: BulkheadNoData, eval_time: 6m}
      - alertname: BulkheadNoData
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No node is both scraped and able to read the database.}

  - name: a full disk is reported until there is room
    interval: 1m
    input_series:
      - {series: 'bulkhead_disk_full{job="bulkhead",instance="a"}', values: 0 1 0}
      - {series: 'bulkhead_disk_full{job="bulkhead",instance="b"}', values: 0 0 0}
    alert_rule_test:
      - alertname: BulkheadDiskFull
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: bulkhead, severity: critical}
            exp_annotations: {summary: "The database's disk is full, so new work is refused. It resumes when you free some space."}
      - {alertname: BulkheadDiskFull, eval_time: 2m}
