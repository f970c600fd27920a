# Node images that are not built for newer releases. last_images.rs explains the fields.

- name: Amazon Linux 2
  source: https://docs.aws.amazon.com/eks/latest/userguide/eks-ami-deprecation-faqs.html
  goneFrom: "1.33"
  successor: Amazon Linux 2023 or Bottlerocket
  poolImage: AL2_
  alias: {family: al2, successor: al2023}
  # Other installers put their own kubelet on that system, and can go on doing so.
  nodes:
  - {osImage: Amazon Linux 2, label: eks.amazonaws.com/nodegroup}
  - {osImage: Amazon Linux 2, kubeletVersionHas: -eks-}

# AKS's OS SKUs that name a version. Plain Ubuntu and AzureLinux move on by themselves.

- name: Windows Server 2019
  source: https://github.com/Azure/AKS/issues/4091
  goneFrom: "1.33"
  successor: a pool with a newer Windows Server
  poolImage: Windows2019
  nodes:
  - {osImage: Windows Server 2019 Datacenter, label: kubernetes.azure.com/agentpool}
  - {label: kubernetes.azure.com/os-sku=Windows2019}

- name: Windows Server 2022
  source: &skus https://learn.microsoft.com/azure/aks/upgrade-os-version
  goneFrom: "1.37"
  successor: a pool with the OS SKU Windows2025
  poolImage: Windows2022
  nodes:
  - {osImage: Windows Server 2022 Datacenter, label: kubernetes.azure.com/agentpool}
  - {label: kubernetes.azure.com/os-sku=Windows2022}

- name: Ubuntu2204
  source: *skus
  goneFrom: "1.37"
  successor: the OS SKU Ubuntu
  poolImage: Ubuntu2204
  nodes: [{label: kubernetes.azure.com/os-sku-requested=Ubuntu2204}]

- name: AzureLinux3
  source: *skus
  goneFrom: "1.37"
  successor: the OS SKU AzureLinux
  poolImage: AzureLinux3
  nodes: [{label: kubernetes.azure.com/os-sku-requested=AzureLinux3}]

- name: Ubuntu2404
  source: *skus
  goneFrom: "1.39"
  successor: the OS SKU Ubuntu
  poolImage: Ubuntu2404
  nodes: [{label: kubernetes.azure.com/os-sku-requested=Ubuntu2404}]
