# Rendered from manifests/chart by manifests/render.sh. Do not edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
data:
  config.yaml: |
    {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
rules:
  # The view. With get, the gate confirms what a denial rests on.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  # The background audit.
  - nonResourceURLs: [/readyz, /version, /metrics, /openapi/v2, /openapi/v3]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, resourcequotas, serviceaccounts]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups, priorityclasses, workloads]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators, clusterversions]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinesets]
    verbs: [list]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, podschedulingcontexts, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [eks.amazonaws.com, karpenter.azure.com, karpenter.k8s.aws]
    resources: [aksnodeclasses, ec2nodeclasses, nodeclasses]
    verbs: [list]
  - apiGroups: [machineconfiguration.openshift.io]
    resources: [machineconfigpools]
    verbs: [list]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [replicas, settings]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list]
  - apiGroups: [upgrade.cattle.io]
    resources: [plans]
    verbs: [list]
  # Whether an autoscaler may add nodes, and what kubeadm upgrades.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status, coredns, kube-proxy, kubeadm-config]
    verbs: [get]
  # Who may read the names in /findings. A token of this ServiceAccount may.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - nonResourceURLs: [/findings]
    verbs: [get]
  # Its own policies. With OwnerReferencesPermissionEnforcement, setting an owner takes `delete`.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [upgate-deny, upgate-warn]
    verbs: [get, list, watch]
  # Its own caBundle, and the dry run that shows whether the policies are in force.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [upgate]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: upgate}
subjects:
  - {kind: ServiceAccount, name: upgate, namespace: "upgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [upgate-tls]
    verbs: [get, list, watch, create, patch, update, delete]
  # The list of what would have been denied.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [upgate-would-deny]
    verbs: [get, create, patch, update, delete]
  # The owner of what upgate creates here.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [upgate]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: upgate}
subjects:
  - {kind: ServiceAccount, name: upgate, namespace: "upgate-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
spec:
  selector:
    app.kubernetes.io/name: upgate
  ports:
    - {name: webhook, port: 8443, targetPort: webhook}
    - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: upgate
  namespace: "upgate-system"
  labels:
    app.kubernetes.io/name: upgate
  annotations:
    # The gate has no PodDisruptionBudget, since any budget can stall a drain. It fails open.
    upgate.dev/allow: workload-goes-down
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: upgate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: upgate
      annotations:
        upgate.dev/config-checksum: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: upgate
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: upgate
      # No runAsUser: the image has a numeric one, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: upgate
          image: "upgate:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --mode=enforce
            - --namespace=upgate-system
            - "--listen=0.0.0.0:8443"
            - "--admin-listen=0.0.0.0:8080"
            - --config=/etc/upgate/config.yaml
            - --audit-interval=5m
            - --hold=warn
          env:
            # With an allocator's defaults, freed memory stays with each thread or in scattered holes.
            # The image has jemalloc on x86-64, and glibc's allocator elsewhere.
            - name: _RJEM_MALLOC_CONF
              value: narenas:1,dirty_decay_ms:1,tcache_max:512
            - name: GLIBC_TUNABLES
              value: glibc.malloc.arena_max=1:glibc.malloc.mxfast=0:glibc.malloc.mmap_threshold=131072:glibc.malloc.trim_threshold=524288
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: admin, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 48Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/upgate, readOnly: true}
      volumes:
        - name: config
          configMap: {name: upgate}
---
# `upgate serve` generates the policy of this name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: upgate-deny
  labels:
    app.kubernetes.io/name: upgate
spec:
  policyName: upgate-deny
  validationActions: ["Deny"]
  matchResources:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
---
# `upgate serve` generates the policy of this name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: upgate-warn
  labels:
    app.kubernetes.io/name: upgate
spec:
  policyName: upgate-warn
  validationActions: ["Warn"]
  matchResources:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
webhooks:
  - name: validate.upgate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: upgate, namespace: "upgate-system", port: 8443, path: /validate}
    # The gate must never be the outage, so these three cannot be configured.
    failurePolicy: Ignore
    timeoutSeconds: 5
    matchConditions:
      - name: not-the-api-server
        expression: request.userInfo.username != 'system:apiserver'
      - name: only-a-namespaces-labels
        expression: request.resource.resource != 'namespaces' || object.metadata.labels != oldObject.metadata.labels
    # A denial writes an Event.
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [CREATE, UPDATE]
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        operations: [CREATE, UPDATE]
      - apiGroups: [policy]
        apiVersions: [v1]
        resources: [poddisruptionbudgets]
        operations: [CREATE, UPDATE]
      # These two can arm a webhook that was harmless. A new Namespace is often labelled a moment later.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
  - name: hold.upgate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: upgate, namespace: "upgate-system", port: 8443, path: /hold}
    failurePolicy: Ignore
    # Time for an audit, on the rare write that changes a version.
    timeoutSeconds: 10
    matchConditions:
      - name: changes-a-version
        expression: |-
          (request.resource.group == 'batch' && request.namespace == 'kube-system'
            && object.metadata.name.startsWith('upgrade-health-check')
            && !(request.dryRun && object.metadata.name == 'upgrade-health-check-0'))
          || (request.resource.group == 'cluster.x-k8s.io' && request.resource.resource == 'clusters'
            && (oldObject == null
              || ('spec' in object && 'topology' in object['spec'] && 'version' in object['spec']['topology'] ? object['spec']['topology']['version'] : dyn(''))
              != ('spec' in oldObject && 'topology' in oldObject['spec'] && 'version' in oldObject['spec']['topology'] ? oldObject['spec']['topology']['version'] : dyn(''))))
          || (request.resource.group == 'controlplane.cluster.x-k8s.io' && request.resource.resource == 'kubeadmcontrolplanes'
            && (oldObject == null
              || ('spec' in object && 'version' in object['spec'] ? object['spec']['version'] : dyn(''))
              != ('spec' in oldObject && 'version' in oldObject['spec'] ? oldObject['spec']['version'] : dyn(''))))
          || (request.resource.group == 'provisioning.cattle.io' && request.resource.resource == 'clusters'
            && (oldObject == null
              || ('spec' in object && 'kubernetesVersion' in object['spec'] ? object['spec']['kubernetesVersion'] : dyn(''))
              != ('spec' in oldObject && 'kubernetesVersion' in oldObject['spec'] ? oldObject['spec']['kubernetesVersion'] : dyn(''))))
          || (request.resource.group == 'management.cattle.io' && request.resource.resource == 'clusters'
            && (oldObject == null
              || ('spec' in object && 'k3sConfig' in object['spec'] && 'kubernetesVersion' in object['spec']['k3sConfig'] ? object['spec']['k3sConfig']['kubernetesVersion'] : dyn(''))
              != ('spec' in oldObject && 'k3sConfig' in oldObject['spec'] && 'kubernetesVersion' in oldObject['spec']['k3sConfig'] ? oldObject['spec']['k3sConfig']['kubernetesVersion'] : dyn(''))
              || ('spec' in object && 'rke2Config' in object['spec'] && 'kubernetesVersion' in object['spec']['rke2Config'] ? object['spec']['rke2Config']['kubernetesVersion'] : dyn(''))
              != ('spec' in oldObject && 'rke2Config' in oldObject['spec'] && 'kubernetesVersion' in oldObject['spec']['rke2Config'] ? oldObject['spec']['rke2Config']['kubernetesVersion'] : dyn(''))))
          || (request.resource.group == 'config.openshift.io' && request.resource.resource == 'clusterversions'
            && (oldObject == null
              || ('spec' in object && 'desiredUpdate' in object['spec'] ? object['spec']['desiredUpdate'] : dyn(''))
              != ('spec' in oldObject && 'desiredUpdate' in oldObject['spec'] ? oldObject['spec']['desiredUpdate'] : dyn(''))))
          || (request.resource.group == 'upgrade.cattle.io' && request.resource.resource == 'plans'
            && (oldObject == null
              || ('spec' in object && 'version' in object['spec'] ? object['spec']['version'] : dyn(''))
              != ('spec' in oldObject && 'version' in oldObject['spec'] ? oldObject['spec']['version'] : dyn(''))
              || ('spec' in object && 'upgrade' in object['spec'] && 'image' in object['spec']['upgrade'] ? object['spec']['upgrade']['image'] : dyn(''))
              != ('spec' in oldObject && 'upgrade' in oldObject['spec'] && 'image' in oldObject['spec']['upgrade'] ? oldObject['spec']['upgrade']['image'] : dyn(''))
              || ('status' in object && 'latestVersion' in object['status'] ? object['status']['latestVersion'] : dyn(''))
              != ('status' in oldObject && 'latestVersion' in oldObject['status'] ? oldObject['status']['latestVersion'] : dyn(''))))
          || (request.resource.group == 'autopilot.k0sproject.io' && request.resource.resource == 'plans'
            && (oldObject == null
              || ('spec' in object && 'commands' in object['spec'] ? object['spec']['commands'] : dyn(''))
              != ('spec' in oldObject && 'commands' in oldObject['spec'] ? oldObject['spec']['commands'] : dyn(''))))
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
        operations: [CREATE]
      - apiGroups: ["cluster.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["clusters"]
        operations: [UPDATE]
      - apiGroups: ["controlplane.cluster.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["kubeadmcontrolplanes"]
        operations: [UPDATE]
      - apiGroups: ["provisioning.cattle.io"]
        apiVersions: ["*"]
        resources: ["clusters"]
        operations: [UPDATE]
      - apiGroups: ["management.cattle.io"]
        apiVersions: ["*"]
        resources: ["clusters"]
        operations: [UPDATE]
      - apiGroups: ["config.openshift.io"]
        apiVersions: ["*"]
        resources: ["clusterversions"]
        operations: [UPDATE]
      - apiGroups: ["upgrade.cattle.io"]
        apiVersions: ["*"]
        resources: ["plans", "plans/status"]
        operations: [CREATE, UPDATE]
      - apiGroups: ["autopilot.k0sproject.io"]
        apiVersions: ["*"]
        resources: ["plans"]
        operations: [CREATE, UPDATE]
