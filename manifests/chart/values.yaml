# enforce denies changes. dry-run allows them, and reports what it would have denied.
mode: enforce
# What to do about a write that starts an upgrade while errors stand: off, warn or deny.
# See docs/holding.md.
hold: warn

image:
  repository: upgate
  # Defaults to the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
# The memory limit comes from docs/performance.md.
resources:
  requests: {cpu: 20m, memory: 48Mi}
  limits: {memory: 256Mi}

# The contents of the config file; see docs/configuration.md.
config: {}
# The release to audit for, as "1.35". Empty means the next one.
targetVersion: ""
auditInterval: 5m

# Each of these widens the gate's permissions; docs/installing.md says by how much.
# Audit the Cluster API and Rancher clusters that this one manages. Can get any Secret.
workloadClusters: false
# Look for removed APIs in Helm releases, and for Secrets and ConfigMaps that pods need and that
# are gone. Can list all Secrets and ConfigMaps.
helmReleases: false
# Ask kubelets for their cgroup version. nodes/proxy also allows running commands in any pod.
readKubelets: false
# Try pod creations and evictions as dry runs in each audit. Can create and evict any pod.
rehearse: false
# Publish the findings as OpenReports, where those CRDs exist.
openReports: false

# For control planes that cannot reach pod addresses. The pod is then no longer "restricted".
hostNetwork: false
ports:
  webhook: 8443
  admin: 8080
# Use "[::]" on an IPv6 cluster.
listenAddress: 0.0.0.0

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# Empty means: spread over nodes where possible.
topologySpreadConstraints: []
podLabels: {}
podAnnotations: {}

# Has cert-manager issue the certificate, instead of upgate itself.
certManager:
  enabled: false
  # Empty means a CA of upgate's own.
  issuerRef: {}

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 60s
  labels: {}
  # More fields of its endpoint. With a token in `bearerTokenFile` or `authorization`, the metrics name teams.
  endpoint: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Empty means upgate's own.
  namespace: ""
  labels: {grafana_dashboard: "1"}

# Renders the Namespace too, for installs without Helm.
createNamespace: false
