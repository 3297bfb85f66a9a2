# Example Prometheus alert rules for the metrics that monitoring.md describes.
groups:
  - name: fabric-check
    rules:
      - alert: FabricCheckError
        expr: max_over_time(fabric_check_finding{severity="error"}[30m]) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.node }} has {{ $labels.id }} {{ $labels.device }}"
          description: "See `fabric-check explain {{ $labels.id }}`."

      - alert: FabricLinkFlapping
        expr: max_over_time(fabric_check_finding{id="link-flapping"}[30m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "A link of {{ $labels.node }} is flapping"
          description: "`fabric-check history` on the node names the port."

      # Against the port's own past, so that ports that were never cabled stay quiet.
      - alert: FabricPortLostRate
        expr: >
          fabric_check_port_rate_bytes_per_second
          < max_over_time(fabric_check_port_rate_bytes_per_second[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.node }} {{ $labels.device }} port {{ $labels.port }} is down or slower than it was"

      - alert: FabricCheckOftenUnknown
        expr: increase(fabric_check_checks_total{verdict="unknown"}[1h]) > 5
        labels:
          severity: warning
        annotations:
          summary: "Checks on {{ $labels.node }} keep ending without a verdict"

      # Only for sites that run the check between jobs.
      - alert: FabricCheckStale
        expr: time() - fabric_check_last_timestamp_seconds > 3600
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.node }} has not been checked for an hour"
