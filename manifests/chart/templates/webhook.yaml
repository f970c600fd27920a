apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: upgate
  labels:
    app.kubernetes.io/name: upgate
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/upgate-serving
  {{- end }}
webhooks:
  - name: validate.upgate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: upgate, namespace: {{ .Release.Namespace | quote }}, port: 8443, path: /validate}
    # The gate must never be the outage, so these three cannot be configured.
    failurePolicy: Ignore
    timeoutSeconds: 5
    matchConditions:
      - name: not-the-api-server
        expression: request.userInfo.username != 'system:apiserver'
    # A denial writes an Event.
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [CREATE, UPDATE]
      - apiGroups: [apiregistration.k8s.io]
        apiVersions: [v1]
        resources: [apiservices]
        operations: [CREATE, UPDATE]
      - apiGroups: [policy]
        apiVersions: [v1]
        resources: [poddisruptionbudgets]
        operations: [CREATE, UPDATE]
