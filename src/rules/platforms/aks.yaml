# The names are those that AKS clusters show. The webhooks' rules are a model of their purpose.
apiVersion: v1
kind: Node
metadata: {name: aks-pool-a, labels: {kubernetes.azure.com/mode: system}}
status:
  nodeInfo: {kubeletVersion: v1.34.1, osImage: Ubuntu 24.04}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns-pdb, namespace: kube-system, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
spec: {minAvailable: 1, selector: {matchLabels: {k8s-app: kube-dns}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-a
  namespace: kube-system
  labels: {k8s-app: kube-dns}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns, controller: true}]
spec: {}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: coredns-b
  namespace: kube-system
  labels: {k8s-app: kube-dns}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coredns, controller: true}]
spec: {}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: aks-node-validating-webhook}
webhooks:
- name: aks-node-validating-webhook.azmk8s.io
  clientConfig: {url: 'https://127.0.0.1:8443/validate-nodes'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [nodes], operations: [UPDATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: aks-node-mutating-webhook}
webhooks:
- name: aks-node-mutating-webhook.azmk8s.io
  clientConfig: {url: 'https://127.0.0.1:8443/mutate-nodes'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [nodes], operations: [CREATE]}]
