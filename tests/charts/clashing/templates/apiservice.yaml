{{- if .Values.apiService }}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.reports.example.com
spec:
  group: reports.example.com
  version: v1
  # As in the local APIService, or Helm 4 may stop at a field conflict before admission.
  groupPriorityMinimum: 1000
  versionPriority: 100
  insecureSkipTLSVerify: true
  service: {namespace: {{ .Release.Namespace }}, name: reports}
{{- end }}
