# Has cert-manager issue upgate's certificate and inject the caBundle:
#
#   helm install upgate manifests/chart -n upgate-system --create-namespace -f certs/cert-manager.values.yaml
#
# upgate then has no access to any Secret, and cannot change its webhook configuration.
certManager:
  enabled: true
  # Without this the chart creates a CA for upgate alone. The issuer must fill in ca.crt.
  # issuerRef: {kind: ClusterIssuer, name: internal-ca}
