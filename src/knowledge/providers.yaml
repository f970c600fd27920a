# Who runs a cluster's control plane. providers.rs explains the fields. The first row that matches
# decides. The ends of support are from https://endoflife.date (MIT licence).

- name: EKS
  source: https://endoflife.date/amazon-eks
  recognisedBy: {serverVersionHas: -eks-}
  procedure: eks
  webhookDomains: [.amazonaws.com, .vpc.k8s.aws]
  writesKubeconfig: aws eks update-kubeconfig
  supportEnds:
    "1.30": 2025-07-23
    "1.31": 2025-11-26
    "1.32": 2026-03-23
    "1.33": 2026-07-29
    "1.34": 2026-12-02
    "1.35": 2027-03-27
    "1.36": 2027-08-02
  extendedSupportEnds:
    "1.30": 2026-07-23
    "1.31": 2026-11-26
    "1.32": 2027-03-23
    "1.33": 2027-07-29
    "1.34": 2027-12-02
    "1.35": 2028-03-27
    "1.36": 2028-08-02

- name: AKS
  source: https://endoflife.date/azure-kubernetes-service
  recognisedBy: {systemDaemonSetLabel: kubernetes.azure.com/managedby=aks}
  procedure: aks
  webhookDomains: [.azmk8s.io]
  writesKubeconfig: az aks get-credentials
  # https://learn.microsoft.com/azure/aks/stop-cluster-upgrade-api-breaking-changes
  refusesHoursAfterRemovedApiWrite: 12
  supportEnds:
    "1.30": 2025-08-22
    "1.31": 2025-11-01
    "1.32": 2026-03-31
    "1.33": 2026-07-31
    "1.34": 2026-11-30
    "1.35": 2027-03-31
    "1.36": 2027-06-30
  extendedSupportEnds:
    "1.30": 2026-07-31
    "1.31": 2026-11-30
    "1.32": 2027-03-31
    "1.33": 2027-07-31
    "1.34": 2027-11-30
    "1.35": 2028-03-31
    "1.36": 2028-06-30

- name: GKE
  source: https://endoflife.date/google-kubernetes-engine
  recognisedBy: {serverVersionHas: -gke.}
  procedure: gke
  webhookDomains: [.gke.io]
  writesKubeconfig: gcloud container clusters get-credentials
  # https://cloud.google.com/kubernetes-engine/docs/concepts/cluster-upgrades
  mostNodeLag: 2
  supportEnds:
    "1.30": 2025-09-30
    "1.31": 2026-01-16
    "1.32": 2026-04-11
    "1.33": 2026-08-03
    "1.34": 2026-10-01
    "1.35": 2027-04-11
    "1.36": 2027-08-09

# Its releases have other numbers, so a report gives Kubernetes' own dates.
- name: OpenShift
  source: https://github.com/openshift/cluster-version-operator
  recognisedBy: nothing
  webhookDomains: [.openshift.io]

- name: Kubernetes
  source: https://kubernetes.io/releases/
  recognisedBy: anything
  supportEnds:
    "1.30": 2025-07-15
    "1.31": 2025-11-11
    "1.32": 2026-02-28
    "1.33": 2026-06-28
    "1.34": 2026-10-27
    "1.35": 2027-02-28
    "1.36": 2027-06-28
