# For Kubernetes 1.36 and later. NOT TESTED on a real API server; see docs/installing.md.
# A webhook that the API server loads from its staticManifestsDir is called for webhook configurations too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: upgate.static.k8s.io
webhooks:
  - name: webhook-configurations.upgate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      # A static webhook cannot name a Service. Run `upgate serve --tls-cert --tls-key` at this address.
      url: https://127.0.0.1:8443/validate
      # Replace with the base64 of your CA's certificate.
      caBundle: ""
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
