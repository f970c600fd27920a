# The names are those that EKS clusters show. The webhooks' rules are a model of their purpose.
apiVersion: v1
kind: Node
metadata: {name: fargate-a, labels: {eks.amazonaws.com/compute-type: fargate}}
status:
  nodeInfo: {kubeletVersion: v1.34.1-eks-113cf36, osImage: Minimal}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: v1
kind: Node
metadata: {name: bottlerocket-a, labels: {}}
status:
  nodeInfo: {kubeletVersion: v1.34.1-eks-113cf36, osImage: Bottlerocket OS 1.47.0}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns, namespace: kube-system, labels: {eks.amazonaws.com/component: coredns}}
spec: {maxUnavailable: 1, selector: {matchLabels: {k8s-app: kube-dns}}}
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
kind: MutatingWebhookConfiguration
metadata: {name: pod-identity-webhook}
webhooks:
- name: iam-for-pods.amazonaws.com
  clientConfig: {url: 'https://127.0.0.1:23443/mutate'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [pods], operations: [CREATE]}]
  failurePolicy: Ignore
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: 0500-amazon-eks-fargate-mutation.amazonaws.com}
webhooks:
- name: 0500-amazon-eks-fargate-mutation.amazonaws.com
  clientConfig: {url: 'https://127.0.0.1:23445/mutate'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [pods], operations: [CREATE]}]
  failurePolicy: Ignore
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: vpc-resource-validating-webhook}
webhooks:
- name: vpod.vpc.k8s.aws
  clientConfig: {url: 'https://127.0.0.1:9443/validate-v1-pod'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [pods], operations: [CREATE, UPDATE]}]
  failurePolicy: Ignore
- name: vnode.vpc.k8s.aws
  clientConfig: {url: 'https://127.0.0.1:9443/validate-v1-node'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [nodes], operations: [UPDATE]}]
  failurePolicy: Ignore
