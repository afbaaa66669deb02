# Cases for `promtool test rules`. Each alert has a node or a series for which it fires, beside one for which it does not.
rule_files:
  - ../../deploy/prometheus/alerts.yml
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="tesela", instance="a"}', values: 0x30 }
      - { series: 'up{job="tesela", instance="b"}', values: 1x28 0 1 }
      - { series: 'tesela_ready{instance="a"}', values: 0x30 }
      - { series: 'tesela_ready{instance="b"}', values: 1x27 0 0 0 }
      - { series: 'tesela_nodes{job="tesela", instance="a", state="down"}', values: 1x30 }
      - { series: 'tesela_nodes{job="tesela", instance="b", state="down"}', values: 1x30 }
      - { series: 'tesela_unavailable{kind="range"}', values: 2x30 }
      - { series: 'tesela_unavailable{kind="segment"}', values: 0x30 }
      - { series: 'tesela_under_replicated{kind="range"}', values: 0x20 5x9 }
      - { series: 'tesela_under_replicated{kind="segment"}', values: 5x30 }
      - { series: 'tesela_writes_refused{instance="a"}', values: 1x30 }
      - { series: 'tesela_writes_refused{instance="b"}', values: 0x30 }
      - { series: 'tesela_disk_free_bytes{instance="a"}', values: 5x30 }
      - { series: 'tesela_disk_size_bytes{instance="a"}', values: 100x30 }
      - { series: 'tesela_disk_free_bytes{instance="b"}', values: 20x30 }
      - { series: 'tesela_disk_size_bytes{instance="b"}', values: 100x30 }
      - { series: 'tesela_connections{instance="a"}', values: 95x30 }
      - { series: 'tesela_connections_available{instance="a"}', values: 5x30 }
      - { series: 'tesela_connections{instance="b"}', values: 50x30 }
      - { series: 'tesela_connections_available{instance="b"}', values: 50x30 }
      - { series: 'tesela_consumers_lost{instance="a"}', values: 0x29 1 }
      - { series: 'tesela_consumer_lag_seconds{name="stalled"}', values: 80x30 }
      - { series: 'tesela_consumer_headroom_seconds{name="stalled"}', values: 20x30 }
      - { series: 'tesela_consumer_lag_seconds{name="brisk"}', values: 1x30 }
      - { series: 'tesela_consumer_headroom_seconds{name="brisk"}', values: 99x30 }
      - { series: 'tesela_history_retention_seconds{instance="a"}', values: 100x30 }
      - { series: 'tesela_stream_lag_seconds{instance="a", scope="shop.orders"}', values: 60x30 }
      - { series: 'tesela_stream_lag_seconds{instance="a", scope="shop.carts"}', values: 40x30 }
      - { series: 'tesela_command_duration_seconds_bucket{command="find", le="1"}', values: 0+90x30 }
      - { series: 'tesela_command_duration_seconds_bucket{command="find", le="2.5"}', values: 0+100x30 }
      - { series: 'tesela_command_duration_seconds_bucket{command="find", le="+Inf"}', values: 0+100x30 }
      - { series: 'tesela_command_duration_seconds_bucket{command="insert", le="1"}', values: 0+100x30 }
      - { series: 'tesela_command_duration_seconds_bucket{command="insert", le="+Inf"}', values: 0+100x30 }
      - { series: 'tesela_longest_command_seconds{instance="a"}', values: 2000+60x30 }
      - { series: 'tesela_longest_command_seconds{instance="b"}', values: 0+60x30 }
      - { series: 'tesela_errors_total{instance="a", code="InternalError"}', values: 0x27 1x2 }
      - { series: 'tesela_errors_total{instance="b", code="DuplicateKey"}', values: 0+9x30 }
    promql_expr_test:
      - expr: count without (alertstate, severity, job, code) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="TeselaUnreachable", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaNotReady", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaNodeDown"}', value: 1 }
          - { labels: '{alertname="TeselaDataUnavailable", kind="range"}', value: 1 }
          - { labels: '{alertname="TeselaUnderReplicated", kind="segment"}', value: 1 }
          - { labels: '{alertname="TeselaWritesRefused", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaDiskLow", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaConnectionsLow", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaConsumerLost"}', value: 1 }
          - { labels: '{alertname="TeselaConsumerAtRisk", name="stalled"}', value: 1 }
          - { labels: '{alertname="TeselaStreamBehind", instance="a", scope="shop.orders"}', value: 1 }
          - { labels: '{alertname="TeselaSlowCommands", command="find"}', value: 1 }
          - { labels: '{alertname="TeselaStuckCommand", instance="a"}', value: 1 }
          - { labels: '{alertname="TeselaInternalErrors", instance="a"}', value: 1 }
