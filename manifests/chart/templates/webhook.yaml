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
      - name: only-a-namespaces-labels
        expression: request.resource.resource != 'namespaces' || object.metadata.labels != oldObject.metadata.labels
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
      # These two can arm a webhook that was harmless. A new Namespace is often labelled a moment later.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
  {{- if ne (include "upgate.hold" .) "off" }}
  {{- $triggers := (include "upgate.triggers" . | fromYaml).rows }}
  - name: hold.upgate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service: {name: upgate, namespace: {{ .Release.Namespace | quote }}, port: 8443, path: /hold}
    failurePolicy: Ignore
    # Time for an audit, on the rare write that changes a version.
    timeoutSeconds: 10
    matchConditions:
      - name: changes-a-version
        expression: |-
          (request.resource.group == 'batch' && request.namespace == 'kube-system'
            && object.metadata.name.startsWith('upgrade-health-check')
            && !(request.dryRun && object.metadata.name == 'upgrade-health-check-0'))
          {{- range $triggers }}
          || (request.resource.group == '{{ .group }}' && request.resource.resource == '{{ .resource }}'
            && (oldObject == null
            {{- range .fields }}
              || {{ include "upgate.field" (list "object" .) }}
              != {{ include "upgate.field" (list "oldObject" .) }}
            {{- end }}))
          {{- end }}
    sideEffects: NoneOnDryRun
    rules:
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs]
        operations: [CREATE]
      {{- range $triggers }}
      - apiGroups: [{{ .group | quote }}]
        apiVersions: ["*"]
        resources: [{{ .resource | quote }}{{ if .subresource }}, "{{ .resource }}/{{ .subresource }}"{{ end }}]
        operations: [{{ if .onCreate }}CREATE, {{ end }}UPDATE]
      {{- end }}
  {{- end }}
