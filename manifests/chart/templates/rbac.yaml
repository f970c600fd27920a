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
  # The view. With get, the gate confirms what a denial rests on.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # The background audit.
  - nonResourceURLs: [/readyz, /version, /metrics, /openapi/v2, /openapi/v3]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, resourcequotas, serviceaccounts]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusterversions]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets]
    verbs: [list]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, podschedulingcontexts, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com, karpenter.azure.com, karpenter.k8s.aws]
    resources: [aksnodeclasses, ec2nodeclasses, nodeclasses]
    verbs: [list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [replicas, settings]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
  # Whether an autoscaler may add nodes, and what kubeadm upgrades.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status, coredns, kube-proxy, kubeadm-config]
    verbs: [get]
  # Who may read the names in /findings. A token of this ServiceAccount may.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - nonResourceURLs: [/findings]
    verbs: [get]
  # Its own policies. With OwnerReferencesPermissionEnforcement, setting an owner takes `delete`.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch]
  {{- if not .Values.certManager.enabled }}
  # Its own caBundle, and the dry run that shows whether the policies are in force.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [upgate]
    verbs: [patch]
  {{- end }}
  {{- if .Values.helmReleases }}
  # Helm keeps its releases in either, and pods name them.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [list]
  {{- end }}
  {{- if .Values.readKubelets }}
  - apiGroups: [""]
    resources: [nodes/proxy]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubelet-config]
    verbs: [get]
  {{- end }}
  {{- if .Values.rehearse }}
  # The rehearsal. It sends only dry runs, which RBAC cannot tell from real writes.
  - apiGroups: [""]
    resources: [pods, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, validatingadmissionpolicies]
    verbs: [get]
  {{- end }}
  {{- if .Values.workloadClusters }}
  # The workload clusters, and their kubeconfigs. RBAC cannot match the end of a name.
  - apiGroups: [cluster.x-k8s.io, provisioning.cattle.io]
    resources: [clusters]
    verbs: [list]
  {{- range .Values.config.triggers }}
  - apiGroups: [{{ .group | quote }}]
    resources: [{{ .resource | quote }}]
    verbs: [list]
  {{- end }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
  {{- if .Values.openReports }}
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    resourceNames: [upgate]
    verbs: [list, create, patch, delete]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
rules:
  {{- if not .Values.certManager.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [upgate-tls]
    verbs: [get, list, watch, create, patch, update, delete]
  {{- end }}
  # The list of what would have been denied.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [upgate-would-deny]
    verbs: [get, create, patch, update, delete]
  # The owner of what upgate creates here.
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
{{- if .Values.rehearse }}
---
# A rehearsal creates each pod as the controller that would create it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: upgate-rehearsal
  namespace: kube-system
  labels:
    app.kubernetes.io/name: upgate
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [daemon-set-controller, job-controller, replicaset-controller, replication-controller, statefulset-controller]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: upgate-rehearsal
  namespace: kube-system
  labels:
    app.kubernetes.io/name: upgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: upgate-rehearsal}
subjects:
  - {kind: ServiceAccount, name: upgate, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
