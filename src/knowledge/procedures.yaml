# How each platform's upgrade is started, and undone. procedures.rs explains the fields.
#
# The holes:
#   {release}, {previous}  the release to go to, and the one to come from
#   {version}              an add-on's new version, or the platform's own number for the release
#   {oldVersion}           an add-on's present version
#   {cluster}, {pool}, {addon}  names, each as a whole word of a command
#   {place}                the arguments that say where the cluster is
#   {nodes}                the names of a pool's nodes, in a sentence

kubeadm:
  # https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/kubeadm-upgrade/
  # A node's kubelet may skip a release, but kubeadm itself may not.
  upgrade:
    how:
    - say: "Back up etcd. Install the newest kubeadm {release} on every node. On the first control-plane node, run"
    - fillIn: kubeadm upgrade apply v{release}.PATCH
    - say: "On every other node, those of the control plane first, run"
    - run: kubeadm upgrade node
    - say: Leave the kubelets as they are.
    canBeUndone: "no"
    undo:
    - say: kubeadm rolls back by itself if it fails. After it has succeeded, the only way back is to restore etcd from the backup.

byHand:
  controlPlane:
    leavesKubeProxy: true
    upgrade:
      how:
      - say: Back up etcd. With the tool that installed them, upgrade every API server to {release}, and then the controller managers and schedulers.
      canBeUndone: "no"
      undo: &restoreEtcd
      - say: The only way back is to restore etcd from the backup.
  inPlace:
    how:
    - say: "For each of its nodes in turn ({nodes}), run"
    - &drain {fillIn: kubectl drain NODE --ignore-daemonsets --delete-emptydir-data}
    - say: "Install the kubelet {release} there, restart it, and run"
    - fillIn: kubectl uncordon NODE
    canBeUndone: partly
    undo:
    - say: Roll the nodes again with the kubelet {previous}, for as long as the API server supports that. What was in an emptyDir is gone.
  replace:
    how:
    - say: "For each of its nodes in turn ({nodes}), add a node of {release}, and run"
    - *drain
    - say: Then remove the old node.
    canBeUndone: partly
    undo: &replaceAgain
    - say: Replace the nodes again by ones of {previous}, for as long as the API server supports that. What was on their own disks is gone.
  undrained:
    how:
    - say: "On each of its nodes in turn ({nodes}), install {release} and restart the kubelet."
    canBeUndone: partly
    undo:
    - say: Install {previous} again, for as long as the API server supports that.

platforms:
  eks:
    source: https://docs.aws.amazon.com/eks/latest/userguide/update-cluster.html
    unknownPlace: --region REGION
    controlPlane:
      leavesKubeProxy: true
      upgrade:
        how:
        - say: Run
        - run: aws eks update-cluster-version --name {cluster} --kubernetes-version {release} {place}
        canBeUndone: partly
        undo:
        - say: "For 7 days, EKS can roll the control plane back to {previous}. Node groups and add-ons are yours to take back first: https://docs.aws.amazon.com/eks/latest/userguide/rollback-cluster.html"
    pool:
      how:
      - say: Run
      - run: aws eks update-nodegroup-version --cluster-name {cluster} --nodegroup-name {pool} --kubernetes-version {release} {place}
      canBeUndone: partly
      undo: *replaceAgain
    poolWithCustomImage:
      how:
      - say: Add a version to its launch template, with an image for {release}, and run
      - fillIn: aws eks update-nodegroup-version --cluster-name {cluster} --nodegroup-name {pool} --launch-template id=TEMPLATE,version=NUMBER {place}
      canBeUndone: partly
      undo: *replaceAgain
    addon:
      how:
      - say: Run
      - run: aws eks update-addon --cluster-name {cluster} --addon-name {addon} --addon-version {version} --resolve-conflicts PRESERVE {place}
      canBeUndone: partly
      undo:
      - say: Run the same command with {oldVersion}, while EKS lists that for the cluster's release.

  fargate:
    source: https://docs.aws.amazon.com/eks/latest/userguide/update-cluster.html
    pool:
      how:
      - say: A pod gets the new kubelet when it is made again. For each workload on Fargate, run
      - fillIn: kubectl rollout restart KIND/NAME -n NAMESPACE
      canBeUndone: "no"
      undo:
      - say: A new pod always gets the control plane's release.

  gke:
    source: https://cloud.google.com/kubernetes-engine/docs/how-to/upgrading-a-cluster
    unknownPlace: --project PROJECT --location LOCATION
    controlPlane:
      upgrade:
        how:
        - say: Run
        - run: gcloud container clusters upgrade {cluster} --master --cluster-version {release} {place}
        canBeUndone: "no"
        undo:
        - say: GKE takes a control plane back to an earlier minor release only within its two-step upgrade, which this command does not use.
    pool:
      how:
      - say: Unless GKE has upgraded the pool by itself, as it does on Autopilot, run
      - run: gcloud container clusters upgrade {cluster} --node-pool {pool} {place}
      canBeUndone: partly
      undo:
      - say: If the roll has failed or been cancelled, run
      - run: gcloud container node-pools rollback {pool} --cluster {cluster} {place}
      - say: Once it has ended, roll the pool again with an earlier --cluster-version, at most two releases behind the control plane.

  aks:
    source: https://learn.microsoft.com/azure/aks/upgrade-aks-cluster
    unknownPlace: --resource-group GROUP
    controlPlane:
      upgrade:
        how:
        - say: Run
        - run: az aks upgrade --name {cluster} --kubernetes-version {release} --control-plane-only {place}
        canBeUndone: "no"
        undo:
        - say: AKS does not take a control plane back. Only a new cluster can have {previous} again.
    pool:
      how:
      - say: Run
      - run: az aks nodepool upgrade --cluster-name {cluster} --name {pool} --kubernetes-version {release} {place}
      canBeUndone: partly
      undo:
      # https://learn.microsoft.com/azure/aks/roll-back-node-pool-version
      - say: Within 7 days, and with automatic upgrades turned off, run
      - run: az aks nodepool rollback --cluster-name {cluster} --name {pool} {place}

  karpenter:
    source: https://karpenter.sh/docs/concepts/disruption/
    nodesTakenAlong: all
    rollsPoolsSideBySide: true

  openshift:
    source: https://github.com/openshift/oc/tree/main/pkg/cli/admin/upgrade
    versions: {"1.30": "4.17", "1.31": "4.18", "1.32": "4.19", "1.33": "4.20", "1.34": "4.21", "1.35": "4.22"}
    nodesTakenAlong: all
    rollsPoolsSideBySide: true
    controlPlane:
      upgrade:
        how:
        - say: Back up etcd. Choose the channel with
        - run: oc adm upgrade channel stable-{version}
        - say: Once the cluster lists an update to {version}, run
        - run: oc adm upgrade --to-latest
        canBeUndone: "no"
        undo: *restoreEtcd

  hostedOpenshift:
    source: https://hypershift.pages.dev/how-to/upgrades/
    controlPlane:
      upgrade:
        how:
        - say: In the management cluster, set the HostedCluster's spec.release.image to the OpenShift release that has Kubernetes {release}.
        canBeUndone: "no"
        undo: *restoreEtcd
    pool:
      how:
      - say: In the management cluster, give the NodePool the same spec.release.image as the HostedCluster.
      canBeUndone: partly
      undo: *replaceAgain

  digitalocean:
    source: https://docs.digitalocean.com/products/kubernetes/how-to/upgrade-cluster/
    nodesTakenAlong: all
    controlPlane:
      upgrade:
        how:
        - say: Run
        - fillIn: doctl kubernetes cluster upgrade {cluster} --version {release}.PATCH
        canBeUndone: "no"
        undo:
        - say: Only a new cluster can have {previous} again.

  kops:
    source: https://kops.sigs.k8s.io/operations/updates_and_upgrades/
    nodesTakenAlong: all
    controlPlane:
      upgrade:
        how:
        - say: With a kOps of {release} or later, set kubernetesVersion to the newest {release} in
        - run: kops edit cluster {cluster}
        - say: Then run
        - run: kops reconcile cluster {cluster} --yes
        canBeUndone: "no"
        undo: *restoreEtcd

  rancher:
    source: https://docs.k3s.io/upgrades/automated
    nodesTakenAlong: controlPlane
    controlPlane:
      upgrade:
        how:
        - say: Take a snapshot of the datastore. Set the newest {release} as the version in Rancher or in the servers' Plan, or install it on one server after the other.
        canBeUndone: "no"
        undo:
        - say: The only way back is to restore the snapshot, with the servers on {previous}.
    pool:
      how:
      - say: "Unless Rancher has upgraded its nodes ({nodes}) too, give their Plan the servers' version, or install that on one after the other."
      canBeUndone: partly
      undo:
      - say: Install {previous} on them again, for as long as the API server supports that.

  k0s:
    source: https://github.com/k0sproject/k0s/blob/main/docs/upgrade.md
    nodesTakenAlong: all
    controlPlane:
      upgrade:
        how:
        - say: Back up the cluster. Set spec.k0s.version to the newest {release} in k0sctl.yaml, and run
        - run: k0sctl apply
        canBeUndone: "no"
        undo: *restoreEtcd

  clusterApi:
    source: https://cluster-api.sigs.k8s.io/tasks/upgrading-clusters
    nodesTakenAlong: controlPlane
    controlPlane:
      upgrade:
        how:
        - say: Back up etcd. In the management cluster, set the control plane's spec.version to the newest {release}. With a ClusterClass, set the Cluster's spec.topology.version, which rolls the workers too.
        canBeUndone: "no"
        undo: *restoreEtcd
    pool:
      how:
      - say: In the management cluster, give its MachineDeployment the control plane's version in spec.template.spec.version, and an image for that.
      canBeUndone: partly
      undo: *replaceAgain

  talos:
    source: https://github.com/siderolabs/talos/tree/main/pkg/cluster/kubernetes
    nodesTakenAlong: all
    controlPlane:
      upgrade:
        how:
        - say: Back up etcd, and run
        - fillIn: talosctl --nodes CONTROL_PLANE_NODE upgrade-k8s --to {release}.PATCH
        canBeUndone: "no"
        undo: *restoreEtcd

  kubespray:
    source: https://github.com/kubernetes-sigs/kubespray/blob/master/docs/operations/upgrades.md
    nodesTakenAlong: all
    controlPlane:
      upgrade:
        how:
        - say: Back up etcd. With the next release of kubespray, run
        - fillIn: ansible-playbook upgrade-cluster.yml -b -i INVENTORY -e kube_version={release}.PATCH
        canBeUndone: "no"
        undo: *restoreEtcd
