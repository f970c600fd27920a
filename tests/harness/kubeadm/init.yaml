apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.10}
nodeRegistration: {imagePullPolicy: Never}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: vVERSION
imageRepository: localhost
etcd:
  external: {endpoints: ["http://192.0.2.1:2379"]}
networking: {podSubnet: 198.18.0.0/16, serviceSubnet: 198.19.0.0/16}
apiServer:
  extraArgs:
  - {name: audit-policy-file, value: /var/log/audit/policy.yaml}
  - {name: audit-log-path, value: /var/log/audit/audit.log}
  extraVolumes:
  - {name: audit, hostPath: /var/log/audit, mountPath: /var/log/audit}
---
# What a kubelet in a user namespace cannot do is turned off.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: [none]
failSwapOn: false
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
fileCheckFrequency: 2s
syncFrequency: 10s
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
