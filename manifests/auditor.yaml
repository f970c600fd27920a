# Everything that `upgate audit`, `status` and `check --cluster` read without opt-ins. It grants no
# write and no Secret, so Helm releases, and the Secrets and ConfigMaps that pods need, stay
# unchecked.
#
#   kubectl apply -f manifests/auditor.yaml
#   kubectl create clusterrolebinding upgate-auditor --clusterrole=upgate-auditor --user=USER
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: upgate-auditor
  labels:
    app.kubernetes.io/name: upgate
rules:
  - nonResourceURLs: [/readyz, /version, /metrics, /openapi/v2, /openapi/v3]
    verbs: [get]
  - apiGroups: [""]
    resources:
      - events
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - mutatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests, clustertrustbundles, podcertificaterequests]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusterversions]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets]
    verbs: [list]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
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
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, ipaddresses, networkpolicies, servicecidrs]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, podschedulingcontexts, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments, volumeattributesclasses]
    verbs: [list]
  - apiGroups: [storagemigration.k8s.io]
    resources: [storageversionmigrations]
    verbs: [list]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
  # For `upgate status --watch`.
  - apiGroups: [""]
    resources: [events, namespaces, nodes, pods, services]
    verbs: [watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [watch]
  # Whether an autoscaler may add nodes, and what kubeadm upgrades.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status, coredns, kube-proxy, kubeadm-config]
    verbs: [get]
  # The installed gate's config.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [upgate]
    verbs: [get, list]
