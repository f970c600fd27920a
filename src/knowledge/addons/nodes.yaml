# What adds, drains and upgrades nodes, and what scales and places pods.
# docs/addons.md explains the fields.

- name: AWS cloud controller manager
  images: [provider-aws/cloud-controller-manager]
  source: https://github.com/kubernetes/cloud-provider-aws/blob/HEAD/docs/README.md
  read: 2026-07-07
  ranges:
    "1.22": "1.22-1.22"
    "1.23": "1.23-1.23"
    "1.24": "1.24-1.24"
    "1.25": "1.25-1.25"
    "1.26": "1.26-1.26"
    "1.27": "1.27-1.27"
    "1.28": "1.28-1.28"
    "1.29": "1.29-1.29"
    "1.30": "1.30-1.30"
    "1.31": "1.31-1.31"
    "1.32": "1.32-1.32"
    "1.33": "1.33-1.33"
    "1.34": "1.34-1.34"
    "1.35": "1.35-1.35"
    "1.36": "1.36-1.36"

- name: AWS Node Termination Handler
  images: [aws-node-termination-handler]
  source: https://github.com/aws/aws-node-termination-handler#kubernetes-compatibility
  read: 2026-07-21
  note: their list of tested releases stops at 1.32, for their newest version too

# The releases of the management cluster, in which it runs.
- name: Cluster API
  images: [cluster-api/cluster-api-controller]
  parts: [cluster-api]
  source: https://github.com/kubernetes-sigs/cluster-api/tree/main/CHANGELOG
  read: 2026-08-21
  ranges:
    "1.4": "1.23-1.27"
    "1.5": "1.24-1.28"
    "1.6": "1.25-1.29"
    "1.7": "1.26-1.30"
    "1.8": "1.27-1.31"
    "1.9": "1.28-1.32"
    "1.10": "1.28-1.33"
    "1.11": "1.30-1.34"
    "1.12": "1.31-1.36"
    "1.13": "1.32-1.36"
    "1.14": "1.33-1.36"

# It comes first, since Rancher's build of it has the Cluster Autoscaler's name.
- name: Cluster Proportional Autoscaler
  images: [cluster-proportional-autoscaler, hardened-cluster-autoscaler, oke-public-cluster-proportional-autoscaler]
  source: https://github.com/kubernetes-sigs/cluster-proportional-autoscaler
  read: 2026-06-11

- name: Cluster Autoscaler
  images: [cluster-autoscaler]
  source: https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler#releases
  read: 2026-12-31
  ranges:
    "1.20": "1.20-1.20"
    "1.21": "1.21-1.21"
    "1.22": "1.22-1.22"
    "1.23": "1.23-1.23"
    "1.24": "1.24-1.24"
    "1.25": "1.25-1.25"
    "1.26": "1.26-1.26"
    "1.27": "1.27-1.27"
    "1.28": "1.28-1.28"
    "1.29": "1.29-1.29"
    "1.30": "1.30-1.30"
    "1.31": "1.31-1.31"
    "1.32": "1.32-1.32"
    "1.33": "1.33-1.33"
    "1.34": "1.34-1.34"
    "1.35": "1.35-1.35"
    "1.36": "1.36-1.36"

- name: Descheduler
  images: [descheduler]
  source: https://github.com/kubernetes-sigs/descheduler#compatibility-matrix
  read: 2026-06-30
  ranges:
    "0.24": "1.22-1.24"
    "0.25": "1.23-1.25"
    "0.26": "1.24-1.26"
    "0.27": "1.25-1.27"
    "0.28": "1.26-1.28"
    "0.29": "1.27-1.29"
    "0.30": "1.28-1.30"
    "0.31": "1.29-1.31"
    "0.32": "1.30-1.32"
    "0.33": "1.31-1.33"
    "0.34": "1.32-1.34"
    "0.35": "1.33-1.35"
    "0.36": "1.34-1.36"

# It comes first, since its image ends like that of Karpenter for AWS, but has other versions.
- name: Karpenter for Azure
  images: [aks/karpenter/controller]
  source: https://github.com/Azure/karpenter-provider-azure
  read: 2026-08-21

- name: Karpenter
  images: [karpenter/controller]
  source: https://karpenter.sh/docs/upgrading/compatibility/
  read: 2026-08-22
  breaks:
  - since: "1.1"
    before: "1.1.2"
    from: "1.32"
    why: it panics as it starts on a release that it does not know, and then launches no nodes
    evidence: https://github.com/aws/karpenter-provider-aws/issues/7629
  ranges:
    "0.21": "-1.24"
    "0.25": "-1.25"
    "0.28": "-1.27"
    "0.31": "-1.28"
    "0.34": "-1.29"
    "0.37": "-1.30"
    "1.0.5": "-1.31"
    "1.2": "-1.32"
    "1.5": "-1.33"
    "1.6": "-1.34"
    "1.9": "-1.35"
    "1.13": "-1.36"

- name: KEDA
  images: [kedacore/keda]
  source: https://keda.sh/docs/latest/operate/cluster/
  read: 2026-08-22
  ranges:
    "2.7": "1.17-1.25"
    "2.9": "1.23-1.25"
    "2.10": "1.24-1.26"
    "2.11": "1.25-1.27"
    "2.12": "1.26-1.28"
    "2.13": "1.27-1.29"
    "2.15": "1.28-1.30"
    "2.16": "1.29-1.31"
    "2.17": "1.30-1.32"
    "2.18": "1.31-1.33"
    "2.19": "1.32-1.34"
    "2.20": "1.33-1.35"

- name: Kueue
  images: [kueue]
  source: https://github.com/kubernetes-sigs/kueue#installation
  read: 2026-08-22
  ranges:
    "0.2": "1.22-"
    "0.8": "1.25-"
    "0.12": "1.29-"

- name: Kured
  images: [kured]
  source: https://github.com/kubereboot/website/blob/HEAD/content/en/docs/installation.md
  read: 2026-06-30
  ranges:
    "1.9": "1.21-1.23"
    "1.10": "1.22-1.24"
    "1.11": "1.23-1.25"
    "1.12": "1.24-1.26"
    "1.13": "1.25-1.27"
    "1.14": "1.26-1.28"
    "1.15": "1.27-1.29"
    "1.16": "1.28-1.30"
    "1.17": "1.29-1.31"
    "1.19": "1.31-1.33"
    "1.20": "1.32-1.34"
    "1.21": "1.33-1.35"
    "1.22": "1.34-1.36"
    "1.23": "1.35-1.37"

- name: Node Feature Discovery
  images: [node-feature-discovery]
  source: https://github.com/kubernetes-sigs/node-feature-discovery/blob/HEAD/docs/get-started/introduction.md
  read: 2026-07-30
  ranges:
    "0.14": "1.21-"
    "0.16": "1.24-"

- name: Node Problem Detector
  images: [node-problem-detector]
  source: https://github.com/kubernetes/node-problem-detector
  read: 2026-08-22
  note: they follow the releases that Kubernetes supports

- name: NVIDIA device plugin
  images: [nvidia/k8s-device-plugin, oke-public-k8s-device-plugin]
  source: https://github.com/NVIDIA/k8s-device-plugin
  read: 2026-08-19
  note: they state only a minimum, Kubernetes 1.10

# The widest range of any operating system.
- name: NVIDIA GPU Operator
  images: [nvidia/gpu-operator]
  parts: [nvidia]
  source: https://github.com/NVIDIA/cloud-native-docs/blob/HEAD/gpu-operator/platform-support.rst
  read: 2026-08-21
  ranges:
    "23.3": "1.21-1.27"
    "23.9": "1.22-1.29"
    "24.3": "1.22-1.30"
    "24.9": "1.23-1.31"
    "25.3": "1.23-1.33"

- name: OpenStack cloud controller manager
  images: [openstack-cloud-controller-manager]
  source: https://github.com/kubernetes/cloud-provider-openstack
  read: 2026-07-15

- name: Spegel
  images: [spegel]
  source: https://github.com/spegel-org/spegel
  read: 2026-08-21

- name: System Upgrade Controller
  images: [system-upgrade-controller]
  source: https://github.com/rancher/system-upgrade-controller
  read: 2026-08-06

- name: Vertical Pod Autoscaler
  images: [vpa-recommender]
  parts: [vpa-]
  source: https://github.com/kubernetes/autoscaler/blob/HEAD/vertical-pod-autoscaler/docs/installation.md
  read: 2026-08-22
  ranges:
    "0.9": "1.16-"
    "0.10": "1.22-"
    "0.11": "1.22-1.24"
    "0.12": "1.25-"
    "1.2": "1.27-"
    "1.3": "1.28-"

- name: Volcano
  images: [vc-scheduler]
  source: https://github.com/volcano-sh/volcano#kubernetes-compatibility
  read: 2026-08-20
  ranges:
    "1.6": "1.17-1.23"
    "1.7": "1.19-1.28"
    "1.9": "1.20-1.29"
    "1.10": "1.21-1.30"
    "1.11": "-1.31"
    "1.12": "-1.32"
    "1.13": "1.23-1.33"
    "1.14": "1.23-1.34"
    "1.15": "1.24-1.35"
