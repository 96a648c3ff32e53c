# Example Prometheus alerts for tracewelld, scraped as the job "tracewell".
groups:
  - name: tracewell
    rules:
      - alert: TracewellDown
        expr: up{job="tracewell"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: TracewellStoreFailing
        expr: tracewell_store_failing == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "Syncs or checkpoints fail; the log says why"}
      - alert: TracewellUploadsPaused
        expr: tracewell_uploads_paused == 1
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Uploads are paused: {{ $labels.cause }}"}
      - alert: TracewellDiskFilling
        expr: predict_linear(tracewell_disk_free_bytes[6h], 86400) < 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "The disk will be full within a day"}
      - alert: TracewellSlowAcknowledgements
        expr: histogram_quantile(0.99, rate(tracewell_ack_latency_seconds_bucket[5m])) > 1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "One acknowledgement in a hundred takes over a second"}
      - alert: TracewellDataDamaged
        expr: increase(tracewell_problems_total{kind="damaged"}[1h]) > 0
        for: 0m
        labels: {severity: page}
        annotations: {summary: "A stored page failed its checksum"}
      - alert: TracewellDevicesDropping
        expr: increase(tracewell_problems_total{kind="dropped_on_device"}[1h]) > 0
        for: 0m
        labels: {severity: ticket}
        annotations: {summary: "Devices have filled their spools and dropped events"}
      - alert: TracewellLimitReached
        expr: rate(tracewell_limit_hits_total[10m]) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.limit }} keeps being reached"}
      - alert: TracewellTokensRefused
        expr: rate(tracewell_errors_total{code="unauthorized"}[10m]) > 1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Something keeps trying a wrong or revoked token"}
      - alert: TracewellCertificateExpiring
        expr: tracewell_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "The TLS certificate expires within two weeks"}
