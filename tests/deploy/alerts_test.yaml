# For `promtool test rules`, from scripts/check-deploy: no alert on a healthy fleet, and every one on a sick one.
rule_files: [deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="evenhand", instance="a"}', values: 1+0x30 }
      - { series: 'up{job="evenhand", instance="b"}', values: 0+0x30 }
      - { series: 'evenhand_requests_total{decision="injected"}', values: 0+100x30 }
      - { series: 'evenhand_errors_total{error="client_left"}', values: 0+10x30 }
      - { series: 'evenhand_errors_total{error="upstream_timeout"}', values: 0+1x30 }
      - { series: 'evenhand_guard_seconds_bucket{le="0.01"}', values: 0+100x30 }
      - { series: 'evenhand_guard_seconds_bucket{le="+Inf"}', values: 0+100x30 }
      - { series: evenhand_bank_reload_failures_total, values: 3+0x30 }
      - { series: 'evenhand_bank_version{instance="a"}', values: 2+0x30 }
      - { series: 'evenhand_bank_version{instance="b"}', values: 1 2+0x29 }
      - { series: evenhand_dropped_events_total, values: 0+0x30 }
    promql_expr_test:
      - { expr: count(ALERTS), eval_time: 30m, exp_samples: [] }
  - interval: 1m
    input_series:
      - { series: 'up{job="evenhand"}', values: 0+0x30 }
      - { series: 'evenhand_requests_total{decision="failed"}', values: 0+100x30 }
      - { series: 'evenhand_errors_total{error="upstream_timeout"}', values: 0+5x30 }
      - { series: 'evenhand_errors_total{error="overloaded"}', values: 0+1x30 }
      - { series: 'evenhand_guard_seconds_bucket{le="1"}', values: 0+100x30 }
      - { series: 'evenhand_guard_seconds_bucket{le="+Inf"}', values: 0+100x30 }
      - { series: evenhand_bank_reload_failures_total, values: 0+30x30 }
      - { series: 'evenhand_bank_version{instance="a"}', values: 2+0x30 }
      - { series: 'evenhand_bank_version{instance="b"}', values: 1+0x30 }
      - { series: evenhand_dropped_events_total, values: 0+9x30 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{ labels: "{}", value: 8 }]
