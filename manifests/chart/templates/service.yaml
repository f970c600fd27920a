apiVersion: v1
kind: Service
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
spec:
  selector:
    app.kubernetes.io/name: upgate
  ports:
    - {name: webhook, port: 8443, targetPort: webhook}
    - {name: admin, port: 8080, targetPort: admin}
