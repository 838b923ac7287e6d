groups:
  - name: tenure
    rules:
      # Every replica of a service reports all of its findings.
      - record: reason:tenure_findings_open:sum
        expr: |
          sum by (job, namespace, reason, severity, tenant) (
            max by (job, namespace, service, reason, severity, tenant) (
              tenure_findings_open{job="tenure", severity!="info"}
            )
          ) > 0

      # What stops the work of people who had no part in it: Argo CD cannot sync, no namespace can be deleted, or a
      # Temporal namespace that is in use has gone. A Terminating namespace fails Argo CD though it is only a warning.
      - record: reason:tenure_findings_blocking:sum
        expr: |
          reason:tenure_findings_open:sum{job="tenure", severity="error", reason=~"ManagedNamespace.+|ApiServiceUnavailable|ExternalResourceMissing"}
          or reason:tenure_findings_open:sum{job="tenure", reason="ManagedNamespaceTerminating"}

      - alert: TenureWorkBlocked
        expr: sum by (job, namespace, reason, tenant) (reason:tenure_findings_blocking:sum{job="tenure"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.reason }}: {{ $value }} open. "tenure status" names each object and its remedy.'
          runbook_url: docs/findings.md#{{ $labels.reason | toLower }}

      # A dead APIService holds every namespace that is being deleted, so while one is reported, the namespaces are its
      # symptom and raise no alert of their own.
      - alert: TenureErrorFinding
        expr: |
          (
            reason:tenure_findings_open:sum{job="tenure", severity="error", reason!~"NamespaceStuck|ExternalResourceLeft|SweepFailed"}
            or (
              reason:tenure_findings_open:sum{job="tenure", severity="error", reason="NamespaceStuck"}
              unless on (job, namespace) reason:tenure_findings_open:sum{job="tenure", reason="ApiServiceUnavailable"}
            )
          )
          unless reason:tenure_findings_blocking:sum{job="tenure"}
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.reason }}: {{ $value }} open. "tenure status" names each object and its remedy.'
          runbook_url: docs/findings.md#{{ $labels.reason | toLower }}

      - alert: TenureWarningFinding
        expr: |
          reason:tenure_findings_open:sum{job="tenure", severity="warning", reason!~"RepairsPaused|ExternalResourceLeft"}
          unless reason:tenure_findings_blocking:sum{job="tenure"}
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.reason }}: {{ $value }} open. "tenure status" names each object and its remedy.'
          runbook_url: docs/findings.md#{{ $labels.reason | toLower }}

      - alert: TenurePaused
        expr: max by (job, namespace) (tenure_paused{job="tenure"}) == 1
        labels: { severity: warning }
        annotations:
          summary: Tenure is paused, and makes no repair.
          runbook_url: docs/findings.md#repairspaused

      # The alerts on findings leave ExternalResourceLeft to this one, unless `alsoPageOn` names it. Looking back five
      # minutes keeps the alert firing while the service restarts.
      - alert: TenureExternalResourceLeft
        expr: |
          max by (job, namespace, tenant, state) (max_over_time(tenure_leaks_open{job="tenure"}[5m])) > 0
          unless on (job, namespace, tenant) reason:tenure_findings_blocking:sum{job="tenure", reason="ExternalResourceLeft"}
        labels: { severity: warning }
        annotations:
          summary: 'Leaks that are {{ $labels.state }}: {{ $value }} open. "tenure leaks" names each, and says why.'
          runbook_url: docs/tasks/leaks.md#what-leaked

      # A sweep that cannot start has no finding while its next Job is starting, so this looks back ten minutes.
      - alert: TenureSweepFailed
        expr: |
          max by (job, namespace) (
            max_over_time(tenure_findings_open{job="tenure", reason="SweepFailed", severity!="info"}[10m])
          ) > 0
          unless on (job, namespace) reason:tenure_findings_blocking:sum{job="tenure", reason="SweepFailed"}
        labels: { severity: warning }
        annotations:
          summary: 'Sweeps that failed: {{ $value }}. "tenure status" names each, and says why.'
          runbook_url: docs/findings.md#sweepfailed

      - alert: TenureServiceDown
        expr: |
          max by (job, namespace, service) (tenure_ready{job="tenure"}) == 0
          or absent(tenure_ready{job="tenure", service="watcher"})
          or absent(tenure_ready{job="tenure", service="namespace"})
          or absent(tenure_ready{job="tenure", service="finalizer"})
          or absent(tenure_ready{job="tenure", service="tenant-status"})
          or absent(tenure_ready{job="tenure", service="pv-label"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No replica of {{ $labels.service }} is ready. Its log and /readyz say why.'
          runbook_url: docs/observability.md#alerts

      - alert: TenureNoActiveWatcher
        expr: |
          max by (job, namespace) (tenure_watcher_active{job="tenure"}) == 0
          and max by (job, namespace) (tenure_ready{job="tenure", service="watcher"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Every watcher is standing by, so no change in the cluster is seen.
          runbook_url: docs/observability.md#alerts

      - alert: TenureFallingBehind
        expr: |
          sum by (job, namespace, service) (max by (job, namespace, service, kind) (tenure_consumer_lag{job="tenure"}))
          > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} events wait for {{ $labels.service }}.'
          runbook_url: docs/observability.md#alerts
