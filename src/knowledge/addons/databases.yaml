# The operators of databases and message brokers. docs/addons.md explains the fields.

- name: ArangoDB operator
  images: [kube-arangodb]
  source: https://github.com/arangodb/kube-arangodb
  read: 2026-08-21
  note: they follow the releases that Kubernetes and the clouds support

- name: CloudNativePG
  images: [cloudnative-pg]
  source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/supported_releases.md
  read: 2026-08-22
  ranges:
    "1.15": "1.21-1.23"
    "1.16": "1.22-1.24"
    "1.18": "1.23-1.27"
    "1.19": "1.23-1.26"
    "1.20": "1.24-1.27"
    "1.21": "1.25-1.28"
    "1.22": "1.26-1.28"
    "1.23": "1.27-1.29"
    "1.24": "1.28-1.31"
    "1.25": "1.29-1.32"
    "1.26": "1.30-1.33"
    "1.27": "1.31-1.33"
    "1.28": "1.32-1.35"
    "1.29": "1.33-1.35"
    "1.30": "1.34-1.36"

- name: Elastic Cloud on Kubernetes
  images: [eck-operator]
  source: https://github.com/elastic/cloud-on-k8s
  read: 2026-08-21
  ranges:
    "2.7": "1.22-1.26"
    "2.8": "1.24-1.27"
    "2.10": "1.24-1.28"
    "2.11": "1.25-1.29"
    "2.13": "1.26-1.30"
    "2.15": "1.27-1.31"
    "2.16": "1.27-1.32"
    "3.0": "1.28-1.32"
    "3.1": "1.29-1.33"
    "3.2": "1.30-1.34"
    "3.3": "1.31-1.35"
    "3.4": "1.31-1.36"
    "3.5": "1.32-1.36"

- name: RabbitMQ Cluster Operator
  images: [rabbitmqoperator/cluster-operator, rabbitmq/cluster-operator]
  source: https://github.com/rabbitmq/cluster-operator
  read: 2026-08-06
  note: they follow the releases that Kubernetes supports

- name: Strimzi
  images: [strimzi/operator]
  withoutLabel: strimzi.io/cluster
  source: https://github.com/strimzi/strimzi.github.io/blob/main/_data/releases.yaml
  read: 2026-08-22
  breaks:
  - before: "0.45.1"
    from: "1.33"
    why: it cannot read the new fields of /version, and crashes at its next start
    evidence: https://github.com/strimzi/strimzi-kafka-operator/issues/11386
    unlessVersionIsSet: true
  ranges:
    "0.29": "1.16-1.24"
    "0.31": "1.16-1.25"
    "0.32": "1.19-1.25"
    "0.33": "1.19-1.26"
    "0.35": "1.19-1.27"
    "0.36": "1.21-1.27"
    "0.37": "1.21-1.28"
    "0.39": "1.21-1.29"
    "0.40": "1.23-1.29"
    "0.41": "1.23-1.30"
    "0.43": "1.23-1.31"
    "0.44": "1.25-1.31"
    "0.45.1": "1.25-1.33"
    "0.45.2": "1.25-1.35"
    "0.46": "1.25-1.33"
    "0.48": "1.27-1.34"
    "0.50": "1.27-1.35"
    "0.51": "1.30-1.35"
    "1.0": "1.30-1.36"
    "1.2": "1.30-1.36"

- name: Zalando's Postgres Operator
  images: [zalando/postgres-operator, acid/postgres-operator]
  source: https://github.com/zalando/postgres-operator
  read: 2026-07-30
  ranges:
    "1.7": "1.20-1.24"
    "1.9": "1.21-"
    "1.12": "1.27-"
