# Alert rules for Tesela. Name this file under `rule_files`, and scrape every node's --metrics-port in a job
# called `tesela`. Rules about the whole cluster are grouped by job, so with several clusters add your own label.
groups:
  - name: tesela-availability
    rules:
      - alert: TeselaUnreachable
        expr: up{job="tesela"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus cannot reach {{ $labels.instance }}."
          description: Check that the node runs, and read the end of its log.

      - alert: TeselaNotReady
        expr: tesela_ready == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not serve clients."
          description: Its page /ready says why.

      - alert: TeselaNodeDown
        expr: max by (job) (tesela_nodes{state="down"}) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Nodes that are down: {{ $value }}."
          description: "`tesela node list` names them. Start them again, or replace them."

      - alert: TeselaNoMajority
        expr: tesela_has_majority == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach a majority of its cluster."
          description: "It serves nothing until it can. `tesela status` says what the survivors see."

      - alert: TeselaVotersMissing
        expr: min by (job) (tesela_voters{state="ready"}) < max by (job) (tesela_voters{state="wanted"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Only {{ $value }} of the voters of etcd are ready."
          description: "The cluster survives fewer failures than it should. `tesela status` says why."

      - alert: TeselaCertificateExpiring
        expr: tesela_certificate_expiry_seconds < 14 * 24 * 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          description: Replace the file that --tls-cert names. The node reads it again every minute.

      - alert: TeselaInOneZone
        expr: max by (job, kind) (tesela_in_one_zone) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ $labels.kind }}(s) would be lost with one zone."
          description: Check that the balancer is on, and that the other zones have nodes with room.

      - alert: TeselaDataUnavailable
        expr: max by (job, kind) (tesela_unavailable) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} {{ $labels.kind }}(s) have no running replica."
          description: Requests that need them fail. Start the nodes that are down.

      - alert: TeselaUnderReplicated
        expr: max by (job, kind) (tesela_under_replicated) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ $labels.kind }}(s) lack replicas."
          description: Check that the balancer is on, and that the other nodes have room.

  - name: tesela-capacity
    rules:
      - alert: TeselaWritesRefused
        expr: tesela_writes_refused == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses writes for lack of room."
          description: "`tesela status` says what is full."

      - alert: TeselaDiskLow
        expr: tesela_disk_free_bytes / tesela_disk_size_bytes < 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free."
          description: Grow the disk, add a node, or lower history-retention.

      - alert: TeselaConnectionsLow
        expr: tesela_connections_available < 0.1 * (tesela_connections + tesela_connections_available)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has room for only {{ $value }} more connections."
          description: Shrink the clients' pools, or raise --max-connections and the limit on open files.

  - name: tesela-streams
    rules:
      - alert: TeselaConsumerLost
        expr: max by (job) (tesela_consumers_lost) > 0
        labels:
          severity: critical
        annotations:
          summary: "Consumers whose position has left history: {{ $value }}."
          description: "`tesela consumer list` names them. They need a new snapshot."

      - alert: TeselaConsumerAtRisk
        expr: min by (job, name) (tesela_consumer_headroom_seconds) < max by (job, name) (tesela_consumer_lag_seconds) / 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The consumer {{ $labels.name }} loses its position in {{ $value | humanizeDuration }}."
          description: Start its reader, or raise consumer-retention.

      - alert: TeselaStreamBehind
        expr: tesela_stream_lag_seconds > ignoring (scope) group_left () tesela_history_retention_seconds / 2
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A stream of {{ $labels.scope }} is {{ $value | humanizeDuration }} behind."
          description: "`tesela stream list` shows its client. Speed that up, or raise history-retention."

  - name: tesela-requests
    rules:
      - alert: TeselaSlowCommands
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, command, le)
          (rate(tesela_command_duration_seconds_bucket{command=~"find|insert|update|delete|findAndModify|commitTransaction"}[5m]))) > 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The slowest 1% of {{ $labels.command }} on {{ $labels.instance }} take over {{ $value | humanizeDuration }}."
          description: 'The lines "slow operation" in the log have their plans.'

      - alert: TeselaStuckCommand
        expr: tesela_longest_command_seconds > 3600
        labels:
          severity: warning
        annotations:
          summary: "A command on {{ $labels.instance }} has run for {{ $value | humanizeDuration }}."
          description: "`tesela op list` shows it, and `tesela op kill` stops it."

      - alert: TeselaInternalErrors
        expr: increase(tesela_errors_total{code="InternalError"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Commands on {{ $labels.instance }} fail unexpectedly."
          description: This is a bug in Tesela. The log has its stack.
