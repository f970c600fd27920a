{{/* YAML reads a bare `off` as false. */}}
{{- define "upgate.hold" -}}
{{ .Values.hold | default "off" }}
{{- end }}

{{/* CEL for a field's value, or '' without one. Takes a variable and a dotted path. */}}
{{- define "upgate.field" -}}
{{- $at := index . 0 }}
{{- $guards := list }}
{{- range splitList "." (index . 1) }}
{{- $guards = append $guards (printf "'%s' in %s" . $at) }}
{{- $at = printf "%s['%s']" $at . }}
{{- end -}}
({{ join " && " $guards }} ? {{ $at }} : dyn(''))
{{- end }}

{{/* The writes that can start an upgrade. src/server/hold/triggers reads the version in each. */}}
{{- define "upgate.triggers" -}}
rows:
  - {group: cluster.x-k8s.io, resource: clusters, fields: [spec.topology.version]}
  - {group: controlplane.cluster.x-k8s.io, resource: kubeadmcontrolplanes, fields: [spec.version]}
  - {group: provisioning.cattle.io, resource: clusters, fields: [spec.kubernetesVersion]}
  - group: management.cattle.io
    resource: clusters
    fields: [spec.k3sConfig.kubernetesVersion, spec.rke2Config.kubernetesVersion]
  - {group: config.openshift.io, resource: clusterversions, fields: [spec.desiredUpdate]}
  - group: upgrade.cattle.io
    resource: plans
    subresource: status
    fields: [spec.version, spec.upgrade.image, status.latestVersion]
    onCreate: true
  - {group: autopilot.k0sproject.io, resource: plans, fields: [spec.commands], onCreate: true}
  {{- range .Values.config.triggers }}
  - {{ dict "group" .group "resource" .resource "fields" (list .field) "onCreate" true | toJson }}
  {{- end }}
{{- end }}
