# How to tell that an operator or a platform keeps an object, and would undo a patch to it. Objects
# are reduced as they arrive, so src/k8s/keeper.rs reads this table, and explains the fields.

keepers:
- {name: The Operator Lifecycle Manager, label: olm.owner}
- {name: Kyverno, label: webhook.kyverno.io/managed-by}
- {name: The platform, label: addonmanager.kubernetes.io/mode, isPlatform: true}
- {name: AKS, label: kubernetes.azure.com/managedby, isPlatform: true}
- {name: EKS, label: eks.amazonaws.com/component, isPlatform: true}
- {name: GKE, label: components.gke.io/component-name, isPlatform: true}
- {name: DigitalOcean, label: doks.digitalocean.com/managed, isPlatform: true}
- {name: OpenShift, namespacePrefix: openshift-}
- {name: Rancher, objectName: rancher.cattle.io}

deployers:
  [helm, tiller, kustomize, kubectl, argocd, argo-cd, flux, terraform, pulumi, tanka, skaffold, spinnaker]
