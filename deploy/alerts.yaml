# Example Prometheus rules; docs/observability.md says how to load them.
# Every process reports the same gauges, so they are taken with max, never sum.
groups:
  - name: postrider
    rules:
      - alert: PostriderIsNotScraped
        expr: absent(postrider_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Postrider process is being scraped.
          description: Check that the processes run, and that Prometheus reaches their --admin-bind.

      - alert: PostriderCannotReachPostgres
        expr: postrider_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the database."
          description: Its log has the cause. Nothing that was accepted is lost.

      - alert: PostriderHasNoWorker
        expr: max(postrider_workers) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive.
          description: Messages are accepted, but no action runs and no callback is sent.

      - alert: PostriderQueueIsLong
        expr: max(postrider_queue_depth) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tasks wait for a worker."
          description: Add workers, and check that some worker has each skill.

      - alert: PostriderRunsFail
        expr: |
          sum by (skill) (rate(postrider_run_seconds_count{outcome="failed"}[10m]))
            / sum by (skill) (rate(postrider_run_seconds_count[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.skill }} fail."
          description: The workers log each one as "a task failed", with its cause.

      - alert: PostriderCallbacksAreLate
        expr: max(postrider_oldest_undelivered_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An event has waited {{ $value | humanizeDuration }} for its receiver."
          description: One receiver that is down is enough. Its deliveries show the cause.

      - alert: PostriderAttemptsFail
        expr: sum(rate(postrider_attempts_total{outcome="failed"}[10m])) / sum(rate(postrider_attempts_total[10m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of callback attempts fail."
          description: If all receivers fail, check the workers' network, DNS and destination policy.

      - alert: PostriderGaveUpOnAConfig
        expr: max(postrider_dead_configs) > max(min_over_time(postrider_dead_configs[1h]))
        labels: {severity: warning}
        annotations:
          summary: A push config died in the last hour.
          description: Mend its receiver and resume it, before retention deletes its task.

      - alert: PostriderWorkersDie
        expr: sum(increase(postrider_takeovers_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Work was taken over from a worker that did not drain.
          description: Look for a crash, an out-of-memory kill, or a stop grace shorter than the drain.

      - alert: PostriderAnswersInternalErrors
        expr: sum(rate(postrider_requests_refused_total{reason="internal_error"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests fail with internal errors.
          description: The api logs each one as "request failed", with its request id.
