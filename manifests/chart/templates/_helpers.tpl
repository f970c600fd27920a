{{/* Names are fixed: the gate is one per cluster, and finds its own objects by name. */}}
{{- define "upgate.metadata" -}}
name: upgate
namespace: {{ .Release.Namespace | quote }}
labels:
  app.kubernetes.io/name: upgate
{{- end }}

{{- define "upgate.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}
