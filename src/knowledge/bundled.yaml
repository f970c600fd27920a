# The workloads that a platform ships, and upgrades with Kubernetes. They are not the user's to
# mend. bundled.rs explains the fields. EKS has no row: it leaves its add-ons' versions to the user.

# Operators from its catalogue have such namespaces too, but not the images of its release.
- platform: OpenShift
  source: https://github.com/openshift/cluster-version-operator
  namespacePrefix: openshift-
  imageHas: [openshift-release-dev/, ocp/release, okd-content, scos-content]

- platform: AKS
  source: https://learn.microsoft.com/azure/aks/integrations
  podLabel: kubernetes.azure.com/managedby=aks

- platform: GKE
  source: https://cloud.google.com/kubernetes-engine/docs/concepts/cluster-architecture
  serverVersionHas: -gke.
  imageHas: [gke.gcr.io/, /gke-release/]

- platform: DigitalOcean
  source: https://docs.digitalocean.com/products/kubernetes/details/managed/
  podLabel: doks.digitalocean.com/managed=true

- platform: OKE
  source: https://docs.cloud.oracle.com/iaas/Content/ContEng/Tasks/contengintroducingclusteraddons.htm
  namespacePrefix: kube-system
  imageHas: [/oke-public-]

- platform: k3s
  source: https://docs.k3s.io/installation/packaged-components
  serverVersionHas: +k3s
  namespacePrefix: kube-system
  imageHas: [rancher/mirrored-, rancher/local-path-provisioner, rancher/klipper-]

- platform: RKE2
  source: https://docs.rke2.io/install/packaged_components
  serverVersionHas: +rke2
  namespacePrefix: kube-system
  imageHas: [rancher/hardened-, rancher/mirrored-, rancher/nginx-ingress-controller, rancher/rke2-]

- platform: k0s
  source: https://github.com/k0sproject/k0s/blob/main/pkg/constant/constant.go
  serverVersionHas: +k0s
  namespacePrefix: kube-system
  imageHas: [k0sproject/, metrics-server]

- platform: minikube
  source: https://github.com/kubernetes/minikube/tree/master/deploy/addons/storage-provisioner
  namespacePrefix: kube-system
  imageHas: [k8s-minikube/storage-provisioner]

- platform: Docker Desktop
  source: https://github.com/docker/docs/pull/24086
  namespacePrefix: kube-system
  imageHas: [docker/desktop-]
