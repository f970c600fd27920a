apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
rules:
  # The view.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The background audit.
  - nonResourceURLs: [/readyz, /version, /openapi/v2, /openapi/v3]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  # Its own policies.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch]
  {{- if not .Values.certManager.enabled }}
  # Its own caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [upgate]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: upgate}
subjects:
  - {kind: ServiceAccount, name: upgate, namespace: {{ .Release.Namespace | quote }}}
{{- if not .Values.certManager.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [upgate-tls]
    verbs: [get, list, watch, create, patch, update]
  # The Secret's owner.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [upgate]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: upgate}
subjects:
  - {kind: ServiceAccount, name: upgate, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
