# What upgrades a cluster's nodes, and how it does so by default. pool_managers.rs explains the
# fields. A node belongs to the first row that matches it.

- name: Fargate
  source: https://docs.aws.amazon.com/eks/latest/userguide/fargate.html
  recognisedBy: {label: eks.amazonaws.com/compute-type=fargate}
  procedure: fargate
  poolName: fargate
  strategy: none
  isServerless: true
  keepsCgroupV1: true

- name: Virtual Kubelet
  source: https://github.com/virtual-kubelet/azure-aci
  recognisedBy: noKubelet
  poolName: virtual
  strategy: none
  isServerless: true

# Its nodes have OpenShift's label too. A NodePool may also be set to upgrade them in place.
- name: hosted OpenShift
  source: https://hypershift.pages.dev/how-to/upgrades/
  recognisedBy: {poolLabel: hypershift.openshift.io/nodePool}
  procedure: hostedOpenshift
  strategy: replace
  writesNodeOptions: true

- name: OpenShift
  source: https://github.com/openshift/machine-config-operator
  recognisedBy: {label: node.openshift.io/os_id}
  procedure: openshift
  strategy: in-place
  goesZoneByZone: true
  sparesOnlyNode: true
  installerWorkloads:
  - {namespace: openshift-cluster-version, name: cluster-version-operator}
  - {namespace: openshift-machine-config-operator, name: machine-config-operator}
  - {namespace: openshift-machine-config-operator, name: machine-config-controller}
  - {namespace: openshift-machine-config-operator, name: machine-config-daemon, isDaemonSet: true}
  writesNodeOptions: true

# It comes before the clouds, whose labels its nodes can have too.
- name: Karpenter
  source: https://karpenter.sh/docs/concepts/disruption/
  recognisedBy: {poolLabel: karpenter.sh/nodepool}
  procedure: karpenter
  strategy: replace
  defaults: {surge: {percent: 10}}
  passesOver: {tolerating: {key: karpenter.sh/disrupted, effect: NoSchedule}}
  evictsDaemons: true
  addsNodes: true
  installerWorkloads: [{name: karpenter}]
  skipsStuckPods: true

- name: EKS
  source: https://docs.aws.amazon.com/eks/latest/userguide/managed-node-update-behavior.html
  recognisedBy: {poolLabel: eks.amazonaws.com/nodegroup}
  procedure: eks
  strategy: replace
  defaults:
    cordonsFirst: true
    pauseSeconds: 60
    drainLimit: {after: {seconds: 900, then: fails}}
  extraNodes: {upToPerZone: 2}
  forcesExtraNodesOut: true
  imageLabels: [eks.amazonaws.com/nodegroup-image]

- name: EKS
  source: https://docs.aws.amazon.com/eks/latest/userguide/hybrid-nodes-upgrade.html
  recognisedBy: {label: eks.amazonaws.com/compute-type=hybrid}
  poolName: hybrid
  strategy: in-place
  leavesRollToOwner: true

- name: GKE
  source: https://cloud.google.com/kubernetes-engine/docs/concepts/node-pool-upgrade-strategies
  recognisedBy: {poolLabel: cloud.google.com/gke-nodepool}
  procedure: gke
  strategy: replace
  defaults:
    drainLimit: {after: {seconds: 3600, then: deletesPods}}
  goesZoneByZone: true
  packingScheduler: gke.io/optimize-utilization-scheduler

- name: AKS
  source: https://learn.microsoft.com/azure/aks/upgrade-options
  recognisedBy: {poolLabel: kubernetes.azure.com/agentpool}
  procedure: aks
  strategy: replace
  defaults:
    surge: {percent: 10}
    drainLimit: {after: {seconds: 1800, then: fails}}
  exceptions:
  # https://learn.microsoft.com/azure/aks/spot-node-pool#upgrade-a-spot-node-pool
  - anyLabel: [kubernetes.azure.com/priority=spot, kubernetes.azure.com/scalesetpriority=spot]
    settings: {surge: {nodes: 0}, evictions: none}
  extraNodes: inAnyZone
  reimages: true
  mostNodesInPool: 1000
  imageLabels: [kubernetes.azure.com/node-image-version]

- name: DigitalOcean
  source: https://docs.digitalocean.com/products/kubernetes/how-to/upgrade-cluster/
  recognisedBy: {poolLabel: doks.digitalocean.com/node-pool}
  procedure: digitalocean
  strategy: replace
  imageLabels: [doks.digitalocean.com/version]
  writesNodeOptions: true

- name: kOps
  source: https://kops.sigs.k8s.io/operations/rolling-update/
  recognisedBy: {poolLabel: kops.k8s.io/instancegroup}
  procedure: kops
  strategy: replace
  surgesOnlyForWorkersOn: aws
  defaults:
    pauseSeconds: 20
    drainLimit: {after: {seconds: 900, then: fails}}

# It comes before Cluster API, with which Rancher makes its machines.
- name: k3s or RKE2
  source: https://github.com/rancher/system-upgrade-controller
  recognisedBy: {kubeletVersionHas: [+k3s, +rke2]}
  procedure: rancher
  installerWorkloads: [{name: system-upgrade-controller}]
  strategy: in-place
  leavesRollToOwner: true

# k0sctl and Autopilot both drain a node before they upgrade it.
- name: k0s
  source: https://github.com/k0sproject/k0s/blob/main/docs/upgrade.md
  recognisedBy: {kubeletVersionHas: [+k0s]}
  procedure: k0s
  strategy: in-place
  leavesRollToOwner: true

- name: Cluster API
  source: https://cluster-api.sigs.k8s.io/tasks/upgrading-clusters
  recognisedBy: machineOwner
  procedure: clusterApi
  strategy: replace
  passesOver: {labelled: {key: cluster.x-k8s.io/drain, values: [skip, wait-completed]}}

# `talosctl upgrade-k8s` only restarts the kubelets. Where Cluster API manages Talos, its row holds.
- name: Talos
  source: https://github.com/siderolabs/talos/tree/main/pkg/cluster/kubernetes
  recognisedBy: {osImageStartsWith: Talos (}
  procedure: talos
  strategy: none

- name: EKS
  source: https://docs.aws.amazon.com/eks/latest/userguide/update-workers.html
  recognisedBy: {kubeletVersionHas: [-eks-]}
  poolName: self-managed
  strategy: replace
  leavesRollToOwner: true

# Its drain has 360 seconds, and is tried again three times.
- name: kubespray
  source: https://github.com/kubernetes-sigs/kubespray/tree/master/roles/upgrade/pre-upgrade
  recognisedBy: {certificatesDir: /etc/kubernetes/ssl}
  procedure: kubespray
  strategy: in-place
  defaults:
    unavailable: {percentRoundedDown: 20}
    drainLimit: {after: {seconds: 1440, then: fails}}
  exceptions:
  - anyLabel: [node-role.kubernetes.io/control-plane]
    settings: {unavailable: {nodes: 1}}

- name: no known platform
  source: https://kubernetes.io/docs/tasks/administer-cluster/safely-drain-node/
  recognisedBy: anything
  strategy: in-place
  leavesRollToOwner: true
