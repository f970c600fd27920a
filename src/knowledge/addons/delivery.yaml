# Deployment tools, and platforms on top of Kubernetes. docs/addons.md explains the fields.

- name: Argo CD
  images: [argocd]
  source: https://github.com/argoproj/argo-cd/blob/v3.5.1/docs/operator-manual/tested-kubernetes-versions.md
  read: 2026-08-22
  ranges:
    "2.6": "1.22-1.24"
    "2.7": "1.23-1.26"
    "2.8": "1.24-1.27"
    "2.9": "1.25-1.28"
    "2.10": "1.25-1.28"
    "2.11": "1.25-1.29"
    "2.12": "1.26-1.29"
    "2.13": "1.27-1.30"
    "2.14": "1.28-1.31"
    "3.0": "1.29-1.32"
    "3.1": "1.31-1.34"
    "3.2": "1.31-1.34"
    "3.3": "1.32-1.35"
    "3.4": "1.32-1.35"
    "3.5": "1.33-1.36"

# That page points to the releases that each tag's workflow tests.
- name: Argo Rollouts
  images: [argo-rollouts]
  source: https://github.com/argoproj/argo-rollouts/blob/HEAD/docs/installation.md
  read: 2026-08-17
  ranges:
    "1.4": "1.23-1.24"
    "1.5": "1.23-1.26"
    "1.7": "1.24-1.29"
    "1.8": "1.28-1.31"
    "1.9": "1.32-1.35"

- name: Crossplane
  images: [crossplane/crossplane, upbound/crossplane]
  source: https://github.com/crossplane/docs
  read: 2026-07-24
  note: they follow the releases that Kubernetes supports

- name: Fleet
  images: [rancher/fleet, rancher/fleet-agent]
  parts: [gitjob]
  source: https://github.com/rancher/fleet
  read: 2026-08-22

- name: Flux
  images: [fluxcd/source-controller]
  parts: [fluxcd]
  versionFromLabel: true
  source: https://github.com/fluxcd/flux2/blob/main/cmd/flux/check.go
  read: 2026-08-07
  ranges:
    "0.40": "1.20-"
    "2.0": "1.24-"
    "2.1": "1.25-"
    "2.2": "1.26-"
    "2.3": "1.28-"
    "2.5": "1.30-"
    "2.6": "1.31-"
    "2.7": "1.32-"
    "2.8": "1.33-"

- name: Flux Helm Operator
  images: [fluxcd/helm-operator]
  source: https://github.com/fluxcd/helm-operator
  read: 2022-11-01
  ended: {successor: Flux 2}

- name: Knative Eventing
  images: [knative.dev/eventing/cmd/controller]
  parts: [knative]
  versionFromLabel: true
  source: https://github.com/knative/community/blob/HEAD/mechanics/RELEASE-SCHEDULE.md
  read: 2026-05-04
  ranges:
    "1.0": "1.20-"
    "1.2": "1.21-"
    "1.4": "1.22-"
    "1.8": "1.23-"
    "1.9": "1.24-"
    "1.11": "1.25-"
    "1.12": "1.26-"
    "1.13": "1.27-"
    "1.14": "1.28-"
    "1.16": "1.29-"
    "1.17": "1.30-"
    "1.18": "1.31-"
    "1.19": "1.32-"
    "1.21": "1.33-"
    "1.22": "1.34-"

- name: Knative Serving
  images: [knative.dev/serving/cmd/controller]
  parts: [knative]
  versionFromLabel: true
  source: https://github.com/knative/community/blob/HEAD/mechanics/RELEASE-SCHEDULE.md
  read: 2026-05-04
  ranges:
    "1.0": "1.20-"
    "1.2": "1.21-"
    "1.4": "1.22-"
    "1.8": "1.23-"
    "1.9": "1.24-"
    "1.11": "1.25-"
    "1.12": "1.26-"
    "1.13": "1.27-"
    "1.14": "1.28-"
    "1.16": "1.29-"
    "1.17": "1.30-"
    "1.18": "1.31-"
    "1.19": "1.32-"
    "1.21": "1.33-"
    "1.22": "1.34-"

- name: Kubernetes Dashboard
  images: [kubernetesui/dashboard, kubernetesui/dashboard-api]
  parts: [kubernetesui]
  source: https://github.com/kubernetes/dashboard
  read: 2027-01-02
  ended: {successor: Headlamp}

- name: KubeVirt
  images: [virt-controller]
  source: https://github.com/kubevirt/sig-release/blob/HEAD/releases/k8s-support-matrix.md
  read: 2026-07-22
  ranges:
    "0.48": "-1.22"
    "0.49": "-1.23"
    "0.56": "-1.24"
    "0.59": "1.24-1.26"
    "1.0": "1.25-1.27"
    "1.1": "1.26-1.28"
    "1.2": "1.27-1.29"
    "1.3": "1.28-1.30"
    "1.4": "1.29-1.31"
    "1.5": "1.30-1.32"
    "1.6": "1.31-1.33"
    "1.7": "1.32-1.34"
    "1.8": "1.33-1.35"
    "1.9": "1.34-1.36"

- name: k8tz
  images: [k8tz]
  source: https://github.com/k8tz/k8tz
  read: 2026-06-27
  note: they state only a minimum, Kubernetes 1.16

- name: Operator Lifecycle Manager
  images: [operator-framework/olm]
  source: https://github.com/operator-framework/operator-lifecycle-manager
  read: 2026-08-19
  note: they state only a minimum, Kubernetes 1.11

# Its chart's kubeVersion, at each tag.
- name: Rancher
  images: [rancher]
  source: https://github.com/rancher/rancher/blob/HEAD/chart/Chart.yaml
  read: 2026-08-21
  ranges:
    "2.6": "-1.21"
    "2.6.3": "-1.22"
    "2.6.4": "-1.23"
    "2.6.7": "-1.24"
    "2.7.2": "-1.25"
    "2.7.5": "-1.26"
    "2.7.11": "-1.27"
    "2.8": "-1.28"
    "2.9": "-1.30"
    "2.10": "-1.31"
    "2.11": "-1.32"
    "2.12": "-1.33"
    "2.13": "-1.34"
    "2.14": "-1.35"
    "2.15": "-1.36"

- name: Rancher agent
  images: [rancher/rancher-agent]
  source: https://github.com/rancher/rancher
  read: 2026-08-21

- name: Rancher Webhook
  images: [rancher-webhook]
  stockWebhooks: [{name: rancher.cattle.io}]
  source: https://github.com/rancher/webhook
  read: 2026-08-18

- name: Reflector
  images: [kubernetes-reflector]
  source: https://github.com/emberstack/kubernetes-reflector
  read: 2026-08-04
  note: they state only a minimum, Kubernetes 1.22

- name: Reloader
  images: [stakater/reloader]
  source: https://github.com/stakater/Reloader
  read: 2026-08-10
  note: they state only a minimum, Kubernetes 1.19

# ko names an image after the MD5 of its import path, so the second name is the same in each
# version.
- name: Tekton Pipelines
  images: [tektoncd/pipeline/cmd/controller, pipeline/controller-10a3e32792f33651396d02b6855a6e36]
  parts: [tektoncd]
  source: https://github.com/tektoncd/pipeline#required-kubernetes-version
  read: 2026-08-20
  ranges:
    "0.24": "1.18-"
    "0.27": "1.19-"
    "0.30": "1.20-"
    "0.33": "1.21-"
    "0.39": "1.22-"
    "0.41": "1.23-"
    "0.45": "1.24-"
    "0.51": "1.25-"
    "0.59": "1.27-"
    "0.61": "1.28-"
