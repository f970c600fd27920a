# How platforms limit an upgrade. pool_managers.yaml has how they roll their nodes.

# When this table, pool_managers.yaml and providers.yaml were last compared with their sources.
read: 2026-08-22

# The beginnings of the node labels of vendors whose kubelets report a plain version.
vendorLabels: [kubernetes.azure.com/]
# The node labels and images of installers that pass the user's own flags and gates through.
passingLabels: [kops.k8s.io/]
passingImages: [Talos]
# Labels and taints under these domains are set by Kubernetes, a platform or its drivers, on new
# nodes too. So are the labels that follow.
selfSetDomains: [kubernetes.io, k8s.io, x-k8s.io, amazonaws.com, aws.com, k8s.aws, eksctl.io, karpenter.sh,
  google.com, gke.io, azure.com, digitalocean.com, openshift.io, nvidia.com]
selfSetLabelPrefixes: [topology., agentpool, storageprofile, storagetier, accelerator]
# Node images that set failCgroupV1: false for as long as they have cgroup v1.
cgroupV1Images: [Bottlerocket]

# OpenShift patches its API server so that exactly these CRDs coexist with an APIService.
crdsThatShareAnApi:
- securitycontextconstraints.security.openshift.io
- rolebindingrestrictions.authorization.openshift.io
- clusterresourcequotas.quota.openshift.io

# Conditions that are False while a platform refuses an upgrade.
refusals:
- platform: OpenShift
  source: https://github.com/openshift/cluster-version-operator
  group: config.openshift.io
  kind: ClusterVersion
  condition: Upgradeable
  progressCondition: Progressing
- platform: VKS
  source: https://knowledge.broadcom.com/external/article/433183
  group: cluster.x-k8s.io
  kind: Cluster
  condition: SystemChecksSucceeded
  isOfAnotherCluster: true
  elsewhere: {platform: vks, cluster: the Supervisor}

# Objects that an API server cannot decode from a release on, if they are stored in that version.
# They are listed in the first of `servedAs` that the cluster has.
undecodable:
- from: "1.32"
  source: https://github.com/kubernetes/kubernetes/pull/128003
  storedAs: resource.k8s.io/v1alpha3
  servedAs: [v1alpha3]
  kinds: [PodSchedulingContext]
- from: "1.34"
  source: https://github.com/kubernetes/kubernetes/pull/132000
  storedAs: resource.k8s.io/v1alpha3
  servedAs: [v1beta2, v1beta1, v1alpha3]
  kinds: [DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice]
- from: "1.37"
  source: https://github.com/kubernetes/kubernetes/pull/138572
  storedAs: scheduling.k8s.io/v1alpha2
  servedAs: [v1alpha2]
  kinds: [PodGroup, Workload]

# Images that can no longer be pulled from where they were published.
closedRegistries:
- prefixes: [gcr.io/kubebuilder/]
  source: https://github.com/opensearch-project/opensearch-k8s-operator/issues/1372
  what: gcr.io/kubebuilder has closed
  instead: its makers' present registry
- prefixes: [bitnami/, docker.io/bitnami/, index.docker.io/bitnami/, registry-1.docker.io/bitnami/]
  source: https://github.com/bitnami/containers/issues/83267
  what: Bitnami has moved its versioned images
  instead: docker.io/bitnamilegacy
  except: [sealed-secrets, minideb]
  keepsLatest: true
