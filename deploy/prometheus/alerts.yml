# What several nodes report is folded into one alert.
groups:
  - name: bulkhead
    rules:
      - alert: BulkheadBotDeaf
        expr: max by (job, profile, platform) (bulkhead_channel_state{state=~"connecting|degraded|failed"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.platform }} bot of {{ $labels.profile }} hears nothing. `bulkhead status` has the cause.

      - alert: BulkheadQueueOld
        expr: max by (job, queue) (bulkhead_queue_oldest_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has been in the {{ $labels.queue }} for {{ $value | humanizeDuration }}. `bulkhead status` shows whose.

      - alert: BulkheadJobsLate
        expr: max by (job, profile) (bulkhead_job_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A job of {{ $labels.profile }} is {{ $value | humanizeDuration }} late. See `bulkhead status` and `bulkhead nodes`.

      - alert: BulkheadBudgetLow
        expr: max by (job, profile, cap) (bulkhead_budget_used_ratio) >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.profile }} has used {{ $value | humanizePercentage }} of {{ $labels.cap }}."

      # A cap refuses calls a little before it is all spent.
      - alert: BulkheadBudgetSpent
        expr: max by (job, profile, cap) (bulkhead_budget_used_ratio) >= 0.95
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.profile }} is about to be refused, or is already, by {{ $labels.cap }}."

      # Not an increase, which would miss a read before the first scrape.
      - alert: BulkheadUnscopedRead
        expr: bulkhead_unscoped_reads_total > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refused a read of {{ $labels.resource }} with no profile. Report this bug, with the log."

      - alert: BulkheadPanic
        expr: bulkhead_panics_total > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} recovered from a panic. Report this bug, with the log."

      - alert: BulkheadLeaseLapsed
        expr: increase(bulkhead_lease_lapses_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} stopped its work because it could not renew its lease. Check the database and the node's load."

      - alert: BulkheadProfilesUnheld
        expr: max by (job) (sum by (job, instance) (bulkhead_profiles)) - sum by (job) (bulkhead_profiles_held) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} profiles run on no node that is scraped. See `bulkhead nodes`."

      - alert: BulkheadProfileBroken
        expr: max by (job) (bulkhead_profiles{state="broken"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} profiles are set aside for their settings. `bulkhead status` has the cause."

      - alert: BulkheadDiskFull
        expr: max by (job) (bulkhead_disk_full) == 1
        labels: {severity: critical}
        annotations:
          summary: The database's disk is full, so new work is refused. It resumes when you free some space.

      - alert: BulkheadNodeDown
        expr: up{job="bulkhead"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check the node, the database and the metrics token."

      # Under service discovery, a node that is gone has no series at all.
      - alert: BulkheadNoData
        expr: absent(bulkhead_queue_depth)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node is both scraped and able to read the database.
