{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: upgate
  endpoints:
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
      {{- with .Values.serviceMonitor.endpoint }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: upgate
      rules:
        - alert: UpgateUpgradeBlocked
          expr: >-
            max by (workload_cluster, workload_namespace, team, rule)
            (upgate_team_findings{severity="error", rule!="upgrade-stalled"}) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: >-
              The next upgrade of {{ `{{ or $labels.workload_cluster "this cluster" }}` }} would fail on
              {{ `{{ $labels.rule }}{{ with $labels.workload_namespace }} in {{ . }}{{ end }}` }}. Run upgate audit for the fix.
        - alert: UpgateUpgradeStalled
          expr: max by (workload_cluster) (upgate_team_findings{rule="upgrade-stalled", severity="error"}) > 0
          labels: {severity: warning}
          annotations:
            summary: The upgrade has stalled. Run upgate status for the cause.
        - alert: UpgateUpgradeAtRisk
          expr: max by (workload_cluster, target) (upgate_upgrade_risks) > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: >-
              {{ `{{ or $labels.workload_cluster "This cluster" }}` }} has risks that could fail its next
              upgrade. upgate's /findings says what each hangs on, and how to settle it.
        - alert: UpgateDown
          expr: absent(upgate_view_stale_watches == 0)
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: No upgate replica has a current view, so changes may pass unjudged.
        - alert: UpgateAuditIncomplete
          expr: >-
            min(upgate_audit_skipped_rules) > 0 or
            (max by (workload_cluster) (upgate_upgrade_ready) == 0 unless on (workload_cluster) upgate_upgrade_errors > 0)
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ `{{ or $labels.workload_cluster "This cluster" }}` }} could not be audited in full.
              upgate's /findings says why.
        - alert: UpgateCertificateExpiring
          expr: min(upgate_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 86400
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: The webhook's certificate expires within a week and has not been renewed.
        {{- if include "upgate.hasPolicies" . }}
        - alert: UpgatePoliciesStale
          expr: max(upgate_policies_current) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The policies that gate webhook configurations are not in force. upgate's log says why.
        {{- end }}
{{- end }}
