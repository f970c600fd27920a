apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: upgate
