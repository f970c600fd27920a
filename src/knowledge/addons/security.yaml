# Certificates, secrets, identities and policy. docs/addons.md explains the fields.

- name: AAD Pod Identity
  images: [aad-pod-identity/nmi]
  parts: [aad-pod-identity]
  source: https://github.com/Azure/aad-pod-identity
  read: 2023-10-02
  ended: {successor: Azure Workload Identity}

- name: cert-manager
  images: [cert-manager-controller]
  source: https://cert-manager.io/docs/releases/
  read: 2026-08-22
  ranges:
    "1.0": "1.11-1.21"
    "1.2": "1.16-1.21"
    "1.5": "1.16-1.22"
    "1.6": "1.17-1.22"
    "1.7": "1.18-1.23"
    "1.8": "1.19-1.24"
    "1.9": "1.20-1.24"
    "1.10": "1.20-1.26"
    "1.11": "1.21-1.27"
    "1.12": "1.22-1.32"
    "1.13": "1.21-1.27"
    "1.14": "1.24-1.31"
    "1.15": "1.25-1.32"
    "1.16": "1.25-1.32"
    "1.17": "1.29-1.33"
    "1.18": "1.29-1.33"
    "1.19": "1.31-1.35"
    "1.20": "1.32-1.35"
    "1.21": "1.33-1.36"

- name: EKS Pod Identity Agent
  images: [eks-pod-identity-agent]
  source: https://github.com/aws/eks-pod-identity-agent
  read: 2026-03-17

- name: Kubernetes External Secrets
  images: [kubernetes-external-secrets]
  source: https://github.com/external-secrets/kubernetes-external-secrets
  read: 2022-05-28
  ended: {successor: the External Secrets Operator}

- name: External Secrets
  images: [external-secrets]
  source: https://github.com/external-secrets/external-secrets/blob/main/docs/introduction/stability-support.md
  read: 2026-08-08
  ranges:
    "0.3": "1.16-1.24"
    "0.5": "1.19-1.24"
    "0.7": "1.19-1.26"
    "0.8": "1.19-1.28"
    "0.9": "1.19-1.30"
    "0.10": "1.19-1.31"
    "0.14": "1.32-1.32"
    "0.17": "1.33-1.33"
    "0.20": "1.34-1.34"
    "2.0": "1.34-1.35"
    "2.7": "1.35-1.35"
    "2.8": "1.35-1.36"
    "2.9": "1.36-1.36"

- name: Falco
  images: [falcosecurity/falco, falco-no-driver]
  source: https://github.com/falcosecurity/charts/blob/HEAD/charts/falco/README.md
  read: 2026-07-21

- name: Gatekeeper
  images: [openpolicyagent/gatekeeper, open-policy-agent/gatekeeper]
  stockWebhooks: [{name: check-ignore-label.gatekeeper.sh, resources: [namespaces]}]
  source: https://github.com/open-policy-agent/gatekeeper/blob/master/docs/Release_Management.md
  read: 2026-08-22
  note: they follow the releases that Kubernetes supports

- name: kiam
  images: [uswitch/kiam]
  source: https://github.com/uswitch/kiam
  read: 2023-10-09
  ended: {}

- name: kubelet-csr-approver
  images: [kubelet-csr-approver]
  source: https://github.com/postfinance/kubelet-csr-approver
  read: 2026-04-09

- name: Kyverno
  images: [kyverno/kyverno]
  parts: [kyverno]
  source: https://github.com/kyverno/website/blob/main/src/content/docs/docs/installation/releases.md
  read: 2026-08-07
  ranges:
    "1.8": "1.23-1.25"
    "1.9": "1.24-1.26"
    "1.11": "1.25-1.28"
    "1.12": "1.26-1.29"
    "1.13": "1.28-1.31"
    "1.14": "1.29-1.32"
    "1.15": "1.30-1.33"
    "1.16": "1.31-1.34"
    "1.17": "1.32-1.35"
    "1.18": "1.33-1.35"

- name: Sealed Secrets
  images: [sealed-secrets-controller]
  source: https://github.com/bitnami-labs/sealed-secrets#compatibility-with-kubernetes-versions
  read: 2026-04-22
  note: they take any release above 1.16 to be compatible

- name: Sigstore Policy Controller
  images: [policy-controller/policy-controller]
  source: https://github.com/sigstore/policy-controller#support-policy
  read: 2026-08-18
  note: their list of releases stops at 1.29, for their newest version too

- name: Starboard
  images: [starboard-operator]
  source: https://github.com/aquasecurity/starboard
  read: 2026-05-28
  ended: {successor: the Trivy Operator}

- name: Trivy Operator
  images: [trivy-operator]
  source: https://github.com/aquasecurity/trivy-operator
  read: 2026-07-08

- name: Vault Agent Injector
  images: [vault-k8s]
  stockWebhooks: [{name: vault.hashicorp.com, resources: [pods]}]
  source: https://github.com/hashicorp/vault-k8s/blob/HEAD/CHANGELOG.md
  read: 2026-08-06
  ranges:
    "1.3": "-1.28"
    "1.4": "-1.29"
    "1.5": "-1.31"
    "1.6": "-1.32"
    "1.7": "-1.35"
