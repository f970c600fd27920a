# Pod networks, load balancers and DNS. docs/addons.md explains the fields.

- name: Antrea
  images: [antrea/antrea-agent, antrea/antrea]
  parts: [antrea-controller]
  source: https://github.com/antrea-io/antrea#prerequisites
  read: 2026-08-21
  ranges:
    "1.8": "1.16-"
    "2.0": "1.19-"
    "2.5": "1.23-"

- name: AWS Load Balancer Controller
  images: [aws-load-balancer-controller]
  stockWebhooks: [{name: mservice.elbv2.k8s.aws, resources: [services]}]
  source: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/docs/deploy/installation.md
  read: 2026-08-22
  breaks:
  - before: "2.4"
    from: "1.22"
    why: it uses Ingress in a version that is gone
    evidence: https://github.com/kubernetes-sigs/aws-load-balancer-controller/blob/main/docs/deploy/installation.md
  ranges:
    "2.0": "1.15-1.21"
    "2.2": "1.16-1.21"
    "2.4": "1.19-"
    "2.5": "1.22-"

- name: AWS VPC CNI
  images: [amazon-k8s-cni]
  source: https://github.com/aws/amazon-vpc-cni-k8s
  read: 2026-08-22

- name: Calico
  images: [calico/node, hardened-calico]
  parts: [calico]
  source: https://github.com/tigera/docs/tree/main/calico_versioned_docs
  read: 2026-08-22
  ranges:
    "3.24": "1.22-1.25"
    "3.25": "1.23-1.28"
    "3.26": "1.24-1.28"
    "3.27": "1.27-1.29"
    "3.28": "1.27-1.30"
    "3.29": "1.29-1.32"
    "3.30": "1.31-1.35"
    "3.31": "1.32-1.35"
    "3.32": "1.34-1.36"

- name: Calico operator
  images: [tigera/operator]
  source: https://github.com/tigera/docs
  read: 2026-08-21
  note: they state releases for Calico, which it installs

# Each range is from that file as it stood when the version's branch was made. 1.19 gained 1.35
# later.
- name: Cilium
  images: [cilium/cilium]
  parts: [cilium]
  source: https://github.com/cilium/cilium/blob/v1.18.14/Documentation/network/kubernetes/compatibility.rst
  read: 2026-12-31
  ranges:
    "1.12": "1.16-1.24"
    "1.13": "1.16-1.26"
    "1.14": "1.19-1.27"
    "1.15": "1.26-1.29"
    "1.16": "1.27-1.30"
    "1.17": "1.29-1.32"
    "1.18": "1.30-1.33"
    "1.19": "1.31-1.35"

- name: CoreDNS
  images: [coredns, oke-public-coredns]
  source: https://github.com/coredns/deployment/blob/master/kubernetes/CoreDNS-k8s_version.md
  read: 2026-08-22
  note: they list only what kubeadm installs

- name: ExternalDNS
  images: [external-dns]
  source: https://github.com/kubernetes-sigs/external-dns#kubernetes-version-compatibility
  read: 2026-08-22
  breaks:
  - before: "0.10"
    from: "1.22"
    why: it uses Ingress in a version that is gone
    evidence: https://github.com/kubernetes-sigs/external-dns/pull/2281
  ranges:
    "0.1": "-1.21"
    "0.10": "1.19-1.32"
    "0.18": "1.21-"

- name: Flannel
  images: [flannel, oke-public-flannel]
  source: https://github.com/flannel-io/flannel
  read: 2026-08-14
  note: they state only a minimum, Kubernetes 1.17

- name: Konnectivity
  images: [apiserver-network-proxy-agent, kas-network-proxy/proxy-agent]
  source: https://github.com/kubernetes-sigs/apiserver-network-proxy#versioning-and-releases
  read: 2026-08-21
  note: they recommend the version with the same minor number as Kubernetes

- name: Kube-OVN
  images: [kube-ovn]
  source: https://github.com/kubeovn/docs/blob/HEAD/docs/start/prepare.en.md
  read: 2026-07-21
  ranges:
    "1.10": "1.16-1.23"
    "1.11": "1.16-"
    "1.12": "1.23-"
    "1.14": "1.29-"

- name: kube-router
  images: [kube-router]
  source: https://github.com/cloudnativelabs/kube-router
  read: 2026-08-16

- name: kube-vip
  images: [kube-vip, kube-vip-iptables]
  parts: [kube-vip-cloud-provider]
  source: https://github.com/kube-vip/kube-vip
  read: 2026-08-21

- name: MetalLB
  images: [metallb/speaker]
  parts: [metallb]
  source: https://github.com/metallb/metallb/blob/HEAD/website/content/_index.md
  read: 2026-07-19
  note: they state only a minimum, Kubernetes 1.13

- name: Multus
  images: [multus-cni, multus]
  source: https://github.com/k8snetworkplumbingwg/multus-cni/blob/HEAD/docs/quickstart.md
  read: 2026-08-20
  note: they follow the releases that Kubernetes supports

- name: NodeLocal DNSCache
  images: [k8s-dns-node-cache, dns-node-cache]
  source: https://github.com/kubernetes/dns
  read: 2026-01-07
  note: they state that it needs no particular release

- name: ServiceLB
  images: [klipper-lb]
  source: https://github.com/k3s-io/klipper-lb
  read: 2026-06-23

- name: Weave Net
  images: [weaveworks/weave-kube]
  source: https://github.com/cncf/landscape/pull/4023
  read: 2027-01-02
  ended: {}
