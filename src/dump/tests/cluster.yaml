# A cluster with errors: a budget without room, a deleted claim and a missing ServiceAccount.
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: one}}
- {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
- {apiVersion: v1, kind: Namespace, metadata: {name: guard}}
- &node
  apiVersion: v1
  kind: Node
  metadata: {name: a, labels: {kubernetes.io/hostname: a}}
  spec: {}
  status:
    allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
    nodeInfo: {kubeletVersion: v1.33.2+k3s1}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2025-08-01T10:00:00Z"}]
- {<<: *node, metadata: {name: b, labels: {kubernetes.io/hostname: b}}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: plans.upgrade.cattle.io}
  spec:
    group: upgrade.cattle.io
    scope: Namespaced
    names: {plural: plans, kind: Plan}
    versions: [{name: v1, served: true, storage: true}]
  status: {conditions: [{type: Established, status: "True", lastTransitionTime: "2025-01-01T00:00:00Z"}]}
- apiVersion: upgrade.cattle.io/v1
  kind: Plan
  metadata: {name: all, namespace: kube-system}
  spec: {nodeSelector: {}, drain: {force: true}}
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.apps}
  spec: {group: apps, version: v1}
- &webhooks
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: guard}
  webhooks:
  - name: guard.example.com
    failurePolicy: Fail
    timeoutSeconds: 5
    clientConfig: {service: {namespace: guard, name: guard}}
    rules: [{apiGroups: [pets.test], apiVersions: [v1], operations: [CREATE], resources: [cats]}]
- {<<: *webhooks, kind: MutatingWebhookConfiguration}
- {apiVersion: v1, kind: Service, metadata: {name: guard, namespace: guard}, spec: {selector: {app: guard}}}
- {apiVersion: v1, kind: Service, metadata: {name: dns, namespace: kube-system}, spec: {}}
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata: {name: guard-1, namespace: guard, labels: {kubernetes.io/service-name: guard}}
  addressType: IPv4
  endpoints: [{addresses: [127.0.0.1]}]
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kube-system}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: guard}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: kube-system}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: shop}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop}, data: {a: "b\n- c: \"\""}}
- {apiVersion: v1, kind: Secret, metadata: {name: web, namespace: shop}, data: {key: YQ==}}
- {apiVersion: v1, kind: Secret, metadata: {name: other, namespace: shop}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec: &web
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web, pod-template-hash: "1"}}
      spec: &pod
        serviceAccountName: gone
        priority: 1000000000
        containers:
        - name: main
          image: example.invalid/web:1
          volumeMounts: [{name: settings, mountPath: /etc/web}]
          env: [{name: KEY, valueFrom: {secretKeyRef: {name: web, key: key}}}]
        volumes:
        - {name: settings, configMap: {name: web}}
        - {name: data, persistentVolumeClaim: {claimName: data}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-1
    namespace: shop
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
  spec: *web
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1-a
    namespace: shop
    labels: {app: web, pod-template-hash: "1"}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, controller: true}]
  spec: {<<: *pod, nodeName: a}
  status:
    phase: Running
    conditions: [{type: Ready, status: "True", lastProbeTime: null, lastTransitionTime: "2025-07-01T00:00:00Z"}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: shop}
  spec: {maxUnavailable: 0, selector: {matchLabels: {app: web}}}
  status: {currentHealthy: 1, desiredHealthy: 1, disruptionsAllowed: 0, expectedPods: 1}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: shop, deletionTimestamp: "2025-07-20T00:00:00Z"}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk}
  spec:
    csi: {driver: disks.test}
    persistentVolumeReclaimPolicy: Delete
    claimRef: {namespace: shop, name: data}
  status: {phase: Bound}
