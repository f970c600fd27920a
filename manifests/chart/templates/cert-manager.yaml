{{- if .Values.certManager.enabled }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: upgate-self-signed, namespace: {{ .Release.Namespace | quote }}}
spec:
  selfSigned: {}
---
# A lasting CA, so that renewing the certificate does not change the caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: upgate-ca, namespace: {{ .Release.Namespace | quote }}}
spec:
  isCA: true
  commonName: upgate CA
  duration: 87600h
  secretName: upgate-ca
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: upgate-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: upgate-ca, namespace: {{ .Release.Namespace | quote }}}
spec:
  ca: {secretName: upgate-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: upgate-serving, namespace: {{ .Release.Namespace | quote }}}
spec:
  dnsNames: [upgate.{{ .Release.Namespace }}.svc]
  secretName: upgate-serving
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "name" "upgate-ca") | toJson }}
{{- end }}
