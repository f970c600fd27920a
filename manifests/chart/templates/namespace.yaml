{{- if .Values.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: upgate
    pod-security.kubernetes.io/enforce: {{ ternary "privileged" "restricted" .Values.hostNetwork }}
{{- end }}
