{{- if include "upgate.hasPolicies" . }}
{{- $denial := ternary (list "Deny") (list "Warn" "Audit") (eq .Values.mode "enforce") }}
{{- range $name, $actions := dict "upgate-deny" $denial "upgate-warn" (list "Warn") }}
---
# `upgate serve` generates the policy of this name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: upgate
spec:
  policyName: {{ $name }}
  validationActions: {{ toJson $actions }}
  matchResources:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
{{- end }}
{{- end }}
