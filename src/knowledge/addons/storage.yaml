# Storage, CSI drivers and backups. docs/addons.md explains the fields.

- name: AWS EBS CSI driver
  images: [aws-ebs-csi-driver]
  source: https://github.com/kubernetes-sigs/aws-ebs-csi-driver#compatibility
  read: 2026-08-22
  note: they follow the releases that Kubernetes or EKS supports

- name: AWS EFS CSI driver
  images: [aws-efs-csi-driver]
  source: https://github.com/kubernetes-sigs/aws-efs-csi-driver/blob/HEAD/docs/compatibility.md
  read: 2026-07-24
  ranges:
    "1.0": "1.14-"
    "1.2": "1.17-"

- name: Azure Disk CSI driver
  images: [azuredisk-csi]
  source: https://github.com/kubernetes-sigs/azuredisk-csi-driver
  read: 2026-08-22
  ranges:
    "1.0": "1.16-"
    "1.2": "1.17-"
    "1.3": "1.18-"
    "1.9": "1.19-"
    "1.11": "1.20-"
    "1.22": "1.21-"

- name: Azure File CSI driver
  images: [azurefile-csi]
  source: https://github.com/kubernetes-sigs/azurefile-csi-driver
  read: 2026-08-22
  ranges:
    "0.9": "1.16-"
    "1.2": "1.17-"
    "1.3": "1.18-"
    "1.8": "1.19-"
    "1.10": "1.20-"
    "1.22": "1.21-"

- name: CSI snapshot controller
  images: [snapshot-controller]
  source: https://github.com/kubernetes-csi/docs/blob/HEAD/book/src/snapshot-controller.md
  read: 2026-05-22
  ranges:
    "2.0": "1.17-"
    "4.0": "1.20-"
    "8.0": "1.25-"

- name: DigitalOcean CSI driver
  images: [do-csi-plugin]
  source: https://github.com/digitalocean/csi-digitalocean#kubernetes-compatibility
  read: 2026-01-19
  ranges:
    "3.0": "1.19-1.21"
    "4.0": "-1.22"
    "4.2": "-1.23"
    "4.3": "-1.24"
    "4.4": "-1.25"
    "4.5": "-1.26"
    "4.6": "-1.27"
    "4.7": "-1.28"
    "4.8": "-1.29"
    "4.9": "-1.30"
    "4.12": "-1.31"
    "4.13": "-1.32"
    "4.14": "-1.33"
    "4.15": "-1.34"
    "4.16": "-1.35"

- name: GCE Persistent Disk CSI driver
  images: [gcp-compute-persistent-disk-csi-driver]
  source: https://github.com/kubernetes-sigs/gcp-compute-persistent-disk-csi-driver#kubernetes-version-recommendations
  read: 2026-08-18
  note: they only recommend a version for some releases

- name: Hetzner CSI driver
  images: [hcloud-csi-driver]
  source: https://github.com/hetznercloud/csi-driver/blob/HEAD/docs/kubernetes/reference/version-policy.md
  read: 2026-08-21
  note: they aim at the latest three releases

- name: Local Path Provisioner
  images: [local-path-provisioner]
  source: https://github.com/rancher/local-path-provisioner
  read: 2026-08-06
  note: they state only a minimum, Kubernetes 1.12

# The oldest release is from each version's installation page, and the newest from its best
# practices.
- name: Longhorn
  images: [longhorn-manager]
  parts: [longhorn, csi-]
  source: https://github.com/longhorn/website
  read: 2026-08-19
  ranges:
    "1.1": "1.16-1.21"
    "1.2": "1.18-1.24"
    "1.4": "1.21-"
    "1.6": "1.21-1.28"
    "1.6.4": "1.21-1.31"
    "1.7": "1.21-1.28"
    "1.7.1": "1.21-1.30"
    "1.7.3": "1.21-1.32"
    "1.8": "1.25-1.31"
    "1.8.1": "1.25-1.32"
    "1.8.2": "1.25-1.33"
    "1.11": "1.25-1.35"
    "1.11.3": "1.34-1.36"
    "1.12": "1.25-1.36"

- name: NFS CSI driver
  images: [nfsplugin]
  source: https://github.com/kubernetes-csi/csi-driver-nfs
  read: 2026-08-22
  ranges:
    "3.0": "1.19-"
    "4.0": "1.20-"
    "4.2": "1.21-"

- name: NFS subdirectory provisioner
  images: [nfs-subdir-external-provisioner]
  source: https://github.com/kubernetes-sigs/nfs-subdir-external-provisioner
  read: 2024-02-15

- name: OpenEBS
  images: [provisioner-localpv]
  parts: [openebs]
  source: https://github.com/openebs/website/blob/HEAD/docs/main/quickstart-guide/prerequisites.md
  read: 2026-08-05
  ranges:
    "3.0": "1.18-"
    "4.0": "1.23-"

- name: OpenStack Cinder CSI driver
  images: [cinder-csi-plugin]
  source: https://github.com/kubernetes/cloud-provider-openstack
  read: 2026-07-15

- name: Rook
  images: [rook/ceph]
  parts: [ceph]
  source: https://github.com/rook/rook/blob/v1.20.6/Documentation/Getting-Started/Prerequisites/prerequisites.md
  read: 2026-08-22
  ranges:
    "1.7": "1.11-"
    "1.8": "1.16-"
    "1.9": "1.17-"
    "1.10": "1.19-"
    "1.11": "1.21-"
    "1.12": "1.22-"
    "1.13": "1.23-1.29"
    "1.14": "1.25-1.30"
    "1.15": "1.26-1.31"
    "1.16": "1.27-1.32"
    "1.17": "1.28-1.33"
    "1.18": "1.29-1.34"
    "1.19": "1.30-1.35"
    "1.20": "1.31-1.36"

- name: Secrets Store CSI driver
  images: [csi-secrets-store/driver, secrets-store/driver]
  source: https://github.com/kubernetes-sigs/secrets-store-csi-driver
  read: 2026-04-30

- name: SMB CSI driver
  images: [smbplugin]
  source: https://github.com/kubernetes-csi/csi-driver-smb
  read: 2026-08-07
  ranges:
    "1.0": "1.17-"
    "1.1": "1.18-"
    "1.4": "1.19-"
    "1.6": "1.20-"
    "1.10": "1.21-"

- name: Trident
  images: [netapp/trident]
  source: https://github.com/NetApp/trident/blob/HEAD/config/config.go
  read: 2026-07-31
  ranges:
    "22.1": "1.17-1.23"
    "22.7": "1.19-1.24"
    "22.10": "1.20-1.25"
    "23.1": "1.21-1.26"
    "23.4": "1.21-1.27"
    "23.7": "1.22-1.27"
    "23.10": "1.23-1.28"
    "24.2": "1.23-1.29"
    "24.6": "1.24-1.30"
    "24.10": "1.25-1.32"
    "25.2": "1.26-1.32"
    "25.6": "1.27-1.33"
    "25.10": "1.27-1.34"
    "26.2": "1.27-1.35"
    "26.6": "1.27-1.36"

- name: Velero
  images: [velero/velero]
  source: https://github.com/vmware-tanzu/velero#velero-compatibility-matrix
  read: 2026-05-20
  ranges:
    "1.4": "1.10-1.21"
    "1.5": "1.12-1.21"
    "1.6.3": "1.12-"
    "1.8": "1.18-"

- name: VolSync
  images: [backube/volsync]
  source: https://github.com/backube/volsync/blob/HEAD/helm/volsync/Chart.yaml
  read: 2026-07-02
  note: they state only a minimum, Kubernetes 1.20
