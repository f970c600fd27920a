# Operators that hold a budget at zero on purpose, and move the pods themselves.
# A budget is an operator's if an object of `ownerGroup` owns it, its name begins with `namePrefix`,
# or its selector has every label of `selects`.
- name: CloudNativePG
  source: https://cloudnative-pg.io/documentation/current/kubernetes_upgrade/
  ownerGroup: postgresql.cnpg.io
  selects: [cnpg.io/cluster]
  needs: second-instance
  members:
    labels: [cnpg.io/cluster]
    except: [cnpg.io/podRole=pooler, cnpg.io/jobRole]
    clusterLabel: cnpg.io/cluster
  components:
  - {name: operator, labels: [app.kubernetes.io/name=cloudnative-pg]}

- name: Strimzi
  source: https://github.com/strimzi/drain-cleaner
  ownerGroup: kafka.strimzi.io
  selects: [strimzi.io/cluster]
  evictionWebhook: .strimzi.io
  needs: ready-pods
  components:
  - {name: Cluster Operator, labels: [strimzi.io/kind=cluster-operator]}
  - {name: Drain Cleaner, labels: [app=strimzi-drain-cleaner]}

- name: Longhorn
  source: https://github.com/longhorn/longhorn-manager/blob/master/controller/instance_manager_controller.go
  ownerGroup: longhorn.io
  selects: [longhorn.io/component]
  needs: replica-elsewhere
  nodeLabel: longhorn.io/node
  components:
  - {name: manager, labels: [app=longhorn-manager], onSecondNode: true}

- name: Rook
  source: https://github.com/rook/rook/blob/master/design/ceph/ceph-managed-disruptionbudgets.md
  ownerGroup: ceph.rook.io
  namePrefix: rook-ceph-osd
  needs: ready-members
  members: {labels: [app=rook-ceph-osd]}
  components:
  - {name: operator, labels: [app=rook-ceph-operator]}

- name: KubeVirt
  source: https://kubevirt.io/user-guide/cluster_admin/node_maintenance/
  ownerGroup: kubevirt.io
  selects: [kubevirt.io/created-by]
  evictionWebhook: .kubevirt.io
  deniesForGood: is not live-migratable
  machineKind: VirtualMachineInstance
  needs: nothing
  components:
  - {name: controller, labels: [kubevirt.io=virt-controller]}
  - {name: handler, labels: [kubevirt.io=virt-handler], onSecondNode: true}

- name: Zalando's Postgres Operator
  source: https://github.com/zalando/postgres-operator/blob/master/docs/administrator.md
  selects: [application=spilo, spilo-role]
  needs: ready-replica
  members: {labels: [application=spilo], clusterLabel: cluster-name}
  components:
  - {name: pod, labels: [app.kubernetes.io/name=postgres-operator, name=postgres-operator]}
