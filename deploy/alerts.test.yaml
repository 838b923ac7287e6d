# promtool test rules deploy/alerts.test.yaml
rule_files: [helm/tenure/files/alerts.yaml]
tests:
  - name: a dead APIService that holds 200 namespaces is one alert, whatever the number of replicas
    interval: 1m
    input_series:
      - series: tenure_findings_open{job="tenure", pod="a", service="namespace", reason="ApiServiceUnavailable", severity="error"}
        values: 1x19 0x20
      - series: tenure_findings_open{job="tenure", pod="b", service="namespace", reason="ApiServiceUnavailable", severity="error"}
        values: 1x19 0x20
      - series: tenure_findings_open{job="tenure", pod="a", service="namespace", reason="NamespaceStuck", severity="error"}
        values: 200x21 2x18
      - series: tenure_findings_open{job="tenure", pod="b", service="namespace", reason="NamespaceStuck", severity="error"}
        values: 200x21 2x18
    promql_expr_test:
      - eval_time: 19m
        expr: count(ALERTS{alertname!="TenureServiceDown"})
        exp_samples: [{ labels: '{}', value: 1 }]
    alert_rule_test:
      - eval_time: 19m
        alertname: TenureWorkBlocked
        exp_alerts:
          - exp_labels: { job: tenure, reason: ApiServiceUnavailable, severity: critical }
            exp_annotations:
              summary: 'ApiServiceUnavailable: 1 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#apiserviceunavailable
      # Once it is back the namespaces have time to go, and those that something else holds are one alert.
      - { eval_time: 23m, alertname: TenureErrorFinding, exp_alerts: [] }
      - eval_time: 26m
        alertname: TenureErrorFinding
        exp_alerts:
          - exp_labels: { job: tenure, reason: NamespaceStuck, severity: warning }
            exp_annotations:
              summary: 'NamespaceStuck: 2 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#namespacestuck

  - name: a failing Argo CD pages, and a stuck preview is a warning for its tenant
    interval: 1m
    input_series:
      - series: tenure_findings_open{job="tenure", service="namespace", reason="ManagedNamespaceTerminating", severity="warning"}
        values: 1x20
      # With resource.respectRBAC, or with cluster-wide rights, Argo CD goes on syncing.
      - series: tenure_findings_open{job="tenure", service="namespace", reason="ManagedNamespaceMissing", severity="warning"}
        values: 0x9 1x10
      - series: tenure_findings_open{job="tenure", service="namespace", reason="ManagedNamespaceTerminating", severity="info"}
        values: 1x20
      - series: tenure_findings_open{job="tenure", service="namespace", reason="NamespaceStuck", severity="error", tenant="acme"}
        values: 3x20
      - series: tenure_findings_open{job="tenure", service="namespace", reason="NamespaceStuck", severity="error"}
        values: 1x20
    alert_rule_test:
      - eval_time: 3m
        alertname: TenureWorkBlocked
        exp_alerts: &argocd
          - exp_labels: { job: tenure, reason: ManagedNamespaceTerminating, severity: critical }
            exp_annotations:
              summary: 'ManagedNamespaceTerminating: 1 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#managednamespaceterminating
      - { eval_time: 20m, alertname: TenureWorkBlocked, exp_alerts: *argocd }
      - { eval_time: 20m, alertname: TenureWarningFinding, exp_alerts: [] }
      - eval_time: 20m
        alertname: TenureErrorFinding
        exp_alerts:
          - exp_labels: { job: tenure, reason: NamespaceStuck, severity: warning, tenant: acme }
            exp_annotations:
              summary: 'NamespaceStuck: 3 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#namespacestuck
          - exp_labels: { job: tenure, reason: NamespaceStuck, severity: warning }
            exp_annotations:
              summary: 'NamespaceStuck: 1 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#namespacestuck

  - name: findings add up across services, and neither a short one nor an ignored one alerts
    interval: 1m
    input_series:
      - series: tenure_findings_open{job="tenure", service="pv-label", reason="RepairContested", severity="warning"}
        values: 1x20
      - series: tenure_findings_open{job="tenure", service="finalizer", reason="RepairContested", severity="warning"}
        values: 2x20
      - series: tenure_findings_open{job="tenure", service="finalizer", reason="DeletionPending", severity="warning"}
        values: 0x9 1x10
      - series: tenure_findings_open{job="tenure", service="pv-label", reason="VolumeUnlabelled", severity="info"}
        values: 1x20
    alert_rule_test:
      - { eval_time: 20m, alertname: TenureErrorFinding, exp_alerts: [] }
      - eval_time: 20m
        alertname: TenureWarningFinding
        exp_alerts:
          - exp_labels: { job: tenure, reason: RepairContested, severity: warning }
            exp_annotations:
              summary: 'RepairContested: 3 open. "tenure status" names each object and its remedy.'
              runbook_url: docs/findings.md#repaircontested

  - name: open leaks are one warning for each tenant and state, whatever the replicas and the finding's severity
    interval: 1m
    input_series:
      - { series: 'tenure_leaks_open{job="tenure", pod="a", tenant="acme", state="confirmed"}', values: 2x20 0x10 }
      - { series: 'tenure_leaks_open{job="tenure", pod="b", tenant="acme", state="confirmed"}', values: 2x20 0x10 }
      - { series: 'tenure_leaks_open{job="tenure", pod="a", tenant="acme", state="unconfirmed"}', values: 0x30 }
      - { series: 'tenure_leaks_open{job="tenure", pod="a", state="unconfirmed"}', values: 1x20 stale }
      - series: tenure_findings_open{job="tenure", service="finalizer", reason="ExternalResourceLeft", severity="warning", tenant="acme"}
        values: 2x20
      - series: tenure_findings_open{job="tenure", service="finalizer", reason="ExternalResourceLeft", severity="error"}
        values: 1x20
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname, severity) (ALERTS{alertname!="TenureServiceDown"})
        exp_samples: [{ labels: '{alertname="TenureExternalResourceLeft", severity="warning"}', value: 2 }]
    alert_rule_test:
      - eval_time: 1m
        alertname: TenureExternalResourceLeft
        exp_alerts:
          - exp_labels: { job: tenure, tenant: acme, state: confirmed, severity: warning }
            exp_annotations:
              summary: 'Leaks that are confirmed: 2 open. "tenure leaks" names each, and says why.'
              runbook_url: docs/tasks/leaks.md#what-leaked
          - exp_labels: { job: tenure, state: unconfirmed, severity: warning }
            exp_annotations:
              summary: 'Leaks that are unconfirmed: 1 open. "tenure leaks" names each, and says why.'
              runbook_url: docs/tasks/leaks.md#what-leaked
      - { eval_time: 27m, alertname: TenureExternalResourceLeft, exp_alerts: [] }

  - name: the alert for a leak lasts through a restart
    interval: 1m
    input_series:
      - { series: 'tenure_leaks_open{job="tenure", pod="old", state="confirmed"}', values: 1x10 stale }
      - { series: 'tenure_leaks_open{job="tenure", pod="new", state="confirmed"}', values: _x14 1x5 }
    promql_expr_test:
      - eval_time: 13m
        expr: count(ALERTS{alertname="TenureExternalResourceLeft"})
        exp_samples: [{ labels: '{}', value: 1 }]

  - name: a service is down when it has no ready replica, or none at all
    interval: 1m
    input_series:
      - { series: 'tenure_ready{job="tenure", service="watcher", pod="a"}', values: 0x10 }
      - { series: 'tenure_ready{job="tenure", service="watcher", pod="b"}', values: 1x10 }
      - { series: 'tenure_ready{job="tenure", service="namespace"}', values: 1x10 }
      - { series: 'tenure_ready{job="tenure", service="tenant-status"}', values: 1x10 }
      - { series: 'tenure_ready{job="tenure", service="finalizer"}', values: 0x10 }
    alert_rule_test:
      - eval_time: 6m
        alertname: TenureServiceDown
        exp_alerts:
          - exp_labels: { job: tenure, service: finalizer, severity: critical }
            exp_annotations:
              summary: No replica of finalizer is ready. Its log and /readyz say why.
              runbook_url: docs/observability.md#alerts
          - exp_labels: { job: tenure, service: pv-label, severity: critical }
            exp_annotations:
              summary: No replica of pv-label is ready. Its log and /readyz say why.
              runbook_url: docs/observability.md#alerts

  - name: a standby is no fault while another watcher is active
    interval: 1m
    input_series:
      - { series: 'tenure_ready{job="tenure", service="watcher", pod="a"}', values: 1x20 }
      - { series: 'tenure_watcher_active{job="tenure", service="watcher", pod="a"}', values: 0x20 }
      - { series: 'tenure_watcher_active{job="tenure", service="watcher", pod="b"}', values: 1x10 0x9 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TenureNoActiveWatcher, exp_alerts: [] }
      - eval_time: 17m
        alertname: TenureNoActiveWatcher
        exp_alerts:
          - exp_labels: { job: tenure, severity: critical }
            exp_annotations:
              summary: Every watcher is standing by, so no change in the cluster is seen.
              runbook_url: docs/observability.md#alerts

  - name: lag adds up across kinds, and not across replicas
    interval: 1m
    input_series:
      - { series: 'tenure_consumer_lag{job="tenure", service="pv-label", kind="Namespace"}', values: 600x15 }
      - { series: 'tenure_consumer_lag{job="tenure", service="pv-label", kind="Tenant"}', values: 600x15 }
      - { series: 'tenure_consumer_lag{job="tenure", service="namespace", kind="Secret", pod="a"}', values: 600x15 }
      - { series: 'tenure_consumer_lag{job="tenure", service="namespace", kind="Secret", pod="b"}', values: 600x15 }
    alert_rule_test:
      - eval_time: 11m
        alertname: TenureFallingBehind
        exp_alerts:
          - exp_labels: { job: tenure, service: pv-label, severity: warning }
            exp_annotations:
              summary: 1200 events wait for pv-label.
              runbook_url: docs/observability.md#alerts

  - name: a pause is one alert, for as long as it lasts
    interval: 1m
    input_series:
      - { series: 'tenure_paused{job="tenure", service="pv-label"}', values: 1x20 0x5 }
      - { series: 'tenure_paused{job="tenure", service="finalizer"}', values: 1x20 0x5 }
      - series: tenure_findings_open{job="tenure", service="pv-label", reason="RepairsPaused", severity="warning"}
        values: 1x20 0x5
    alert_rule_test:
      - { eval_time: 20m, alertname: TenureWarningFinding, exp_alerts: [] }
      - eval_time: 1m
        alertname: TenurePaused
        exp_alerts:
          - exp_labels: { job: tenure, severity: warning }
            exp_annotations:
              summary: Tenure is paused, and makes no repair.
              runbook_url: docs/findings.md#repairspaused
      - { eval_time: 22m, alertname: TenurePaused, exp_alerts: [] }

  - name: a sweep that fails is one alert, also if its finding closes while each Job starts
    interval: 1m
    input_series:
      - series: tenure_findings_open{job="tenure", pod="a", service="namespace", reason="SweepFailed", severity="error"}
        values: 1x8 0 1x5 0x20
    alert_rule_test:
      - { eval_time: 8m, alertname: TenureErrorFinding, exp_alerts: [] }
      - eval_time: 9m
        alertname: TenureSweepFailed
        exp_alerts:
          - exp_labels: { job: tenure, severity: warning }
            exp_annotations:
              summary: 'Sweeps that failed: 1. "tenure status" names each, and says why.'
              runbook_url: docs/findings.md#sweepfailed
      - { eval_time: 27m, alertname: TenureSweepFailed, exp_alerts: [] }
