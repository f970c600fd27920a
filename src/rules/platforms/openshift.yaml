# The guard follows openshift/library-go. The webhook's rules are a model of its published name and purpose.
apiVersion: v1
kind: Node
metadata: {name: master-a, labels: {node.openshift.io/os_id: rhel}}
status:
  nodeInfo: {kubeletVersion: v1.34.2, osImage: Red Hat Enterprise Linux CoreOS}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: v1
kind: Node
metadata: {name: master-b, labels: {node.openshift.io/os_id: rhel}}
status:
  nodeInfo: {kubeletVersion: v1.34.2, osImage: Red Hat Enterprise Linux CoreOS}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: v1
kind: Node
metadata: {name: master-c, labels: {node.openshift.io/os_id: rhel}}
status:
  nodeInfo: {kubeletVersion: v1.34.2, osImage: Red Hat Enterprise Linux CoreOS}
  conditions: [{type: Ready, status: 'True'}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: etcd-guard-pdb, namespace: openshift-etcd}
spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-guard-a
  namespace: openshift-etcd
  labels: {app: guard}
spec: {}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-guard-b
  namespace: openshift-etcd
  labels: {app: guard}
spec: {}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-guard-c
  namespace: openshift-etcd
  labels: {app: guard}
spec: {}
status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: network-node-identity.openshift.io}
webhooks:
- name: node.network-node-identity.openshift.io
  clientConfig: {url: 'https://127.0.0.1:9743/node'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [nodes/status], operations: [UPDATE]}]
- name: pod.network-node-identity.openshift.io
  clientConfig: {url: 'https://127.0.0.1:9743/pod'}
  rules: [{apiGroups: [''], apiVersions: ['*'], resources: [pods/status], operations: [UPDATE]}]
