# Prometheus alerting rules. They assume that the scrape job is called `evenhand`; the thresholds are a start.
groups:
  - name: evenhand
    rules:
      - alert: EvenhandDown
        expr: absent(up{job="evenhand"} == 1)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No replica answers.
      - alert: EvenhandGuardFails
        expr: sum(rate(evenhand_requests_total{decision="failed"}[5m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: The guard fails, so requests go unguarded or are refused. The log names the place.
      - alert: EvenhandErrors
        expr: |
          sum by (error) (rate(evenhand_errors_total{error!~"client_left|upstream_status|overloaded"}[5m]))
            / ignoring (error) group_left sum(rate(evenhand_requests_total[5m])) > 0.02
        for: 10m
        labels: { severity: page }
        annotations:
          summary: Over 2% of requests end in {{ $labels.error }}.
      - alert: EvenhandIsOverloaded
        expr: sum(rate(evenhand_errors_total{error="overloaded"}[5m])) > 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Requests are refused at a limit. Add replicas, or memory and a higher limit.
      - alert: EvenhandGuardIsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(evenhand_guard_seconds_bucket[5m]))) > 0.25
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: One request in a hundred waits over 250 ms for the guard. Add workers or replicas.
      - alert: EvenhandBankIsUnreadable
        expr: sum(rate(evenhand_bank_reload_failures_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Replicas serve the version that they have, and no new one can start.
      - alert: EvenhandVersionsDiffer
        expr: min(evenhand_bank_version) != max(evenhand_bank_version)
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Replicas serve different bank versions.
      - alert: EvenhandLosesEvents
        expr: sum(rate(evenhand_dropped_events_total[5m])) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Outcomes are not being recorded, so an experiment's figures lack them.
