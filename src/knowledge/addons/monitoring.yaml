# Metrics, logs and traces. docs/addons.md explains the fields.

- name: Datadog Operator
  images: [datadog/operator, datadoghq/operator]
  source: https://github.com/DataDog/datadog-operator/blob/HEAD/docs/installation.md
  read: 2026-08-21
  note: they state only a minimum, Kubernetes 1.20

- name: Dynatrace Operator
  images: [dynatrace-operator]
  parts: [dynatrace]
  source: https://github.com/Dynatrace/dynatrace-operator
  read: 2026-08-20
  note: its repository names no releases

- name: Fluent Bit
  images: [fluent-bit, aws-for-fluent-bit]
  source: https://github.com/fluent/helm-charts/blob/HEAD/charts/fluent-bit/README.md
  read: 2026-08-18

- name: Grafana
  images: [grafana/grafana]
  source: https://github.com/grafana/grafana
  read: 2027-01-02

- name: Grafana Agent
  images: [grafana/agent]
  source: https://github.com/grafana/agent
  read: 2026-03-25
  ended: {successor: Grafana Alloy}

- name: kube-state-metrics
  images: [kube-state-metrics]
  source: https://github.com/kubernetes/kube-state-metrics#compatibility-matrix
  read: 2026-08-22
  note: they list only the version of their client library

- name: Metrics Server
  images: [metrics-server, k8s-metrics-server]
  source: https://github.com/kubernetes-sigs/metrics-server#compatibility-matrix
  read: 2026-08-04
  ranges:
    "0.3": "1.8-1.21"
    "0.4": "1.8-"
    "0.6": "1.25-"
    "0.7": "1.27-"
    "0.8": "1.31-"
    "0.9": "1.34-"

- name: Node Exporter
  images: [node-exporter]
  source: https://github.com/prometheus/node_exporter
  read: 2026-08-08

- name: OpenTelemetry Operator
  images: [opentelemetry-operator]
  source: https://github.com/open-telemetry/opentelemetry-operator
  read: 2026-08-21
  ranges:
    "0.46": "1.19-1.23"
    "0.53": "1.19-1.24"
    "0.60": "1.19-1.25"
    "0.72": "1.19-1.26"
    "0.78": "1.19-1.27"
    "0.84": "1.19-1.28"
    "0.86": "1.23-1.28"
    "0.91": "1.23-1.29"
    "0.101": "1.23-1.30"
    "0.108": "1.23-1.31"
    "0.117": "1.23-1.32"
    "0.129": "1.23-1.33"
    "0.131": "1.25-1.33"
    "0.141": "1.25-1.34"
    "0.142": "1.25-1.35"
    "0.157": "1.25-1.36"
    "0.158": "1.25-1.36"

- name: Prometheus
  images: [prometheus/prometheus, prom/prometheus]
  parts: [alertmanager]
  source: https://github.com/prometheus/prometheus/blob/main/docs/installation.md
  read: 2027-01-02

- name: Prometheus Adapter
  images: [prometheus-adapter, k8s-prometheus-adapter]
  source: https://github.com/kubernetes-sigs/prometheus-adapter
  read: 2025-04-01

- name: Prometheus Operator
  images: [prometheus-operator]
  source: https://github.com/prometheus-operator/prometheus-operator/blob/HEAD/Documentation/getting-started/compatibility.md
  read: 2026-08-08
  ranges:
    "0.1": "1.16-"
    "0.84": "1.25-"

- name: Promtail
  images: [promtail]
  source: https://grafana.com/docs/loki/latest/send-data/promtail/
  read: 2027-01-02
  ended: {successor: Grafana Alloy}
