# Warden's name and failure policy are in public reports. Its rules are not published, so these are wide.
apiVersion: v1
kind: Node
metadata: {name: gke-pool-a, labels: {}}
status:
  nodeInfo: {kubeletVersion: v1.34.1-gke.1000, osImage: Container-Optimized OS}
  conditions: [{type: Ready, status: 'True'}]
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
metadata: {name: warden-validating.config.common-webhooks.networking.gke.io}
webhooks:
- name: warden-validating.common-webhooks.networking.gke.io
  clientConfig: {url: 'https://localhost:5443/webhook/warden-validating'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}]
