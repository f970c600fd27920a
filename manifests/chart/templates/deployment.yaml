apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "upgate.metadata" . | nindent 2 }}
  annotations:
    # The gate has no PodDisruptionBudget, since any budget can stall a drain. It fails open.
    upgate.dev/allow: workload-goes-down
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.hostNetwork }}
  # A new pod may need the ports of the one that it replaces.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: upgate
  template:
    metadata:
      labels:
        {{- toYaml (merge (dict "app.kubernetes.io/name" "upgate") .Values.podLabels) | nindent 8 }}
      annotations:
        {{- toYaml (merge (dict "upgate.dev/config-checksum" (toYaml .Values.config | sha256sum)) .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: upgate
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- toYaml (dict $field .) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: upgate
      {{- end }}
      # No runAsUser: the image has a numeric one, and OpenShift assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: upgate
          {{- with .Values.image }}
          image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --mode={{ .Values.mode }}
            - --namespace={{ .Release.Namespace }}
            - {{ printf "--listen=%s:%v" .Values.listenAddress .Values.ports.webhook | quote }}
            - {{ printf "--admin-listen=%s:%v" .Values.listenAddress .Values.ports.admin | quote }}
            - --config=/etc/upgate/config.yaml
            - --audit-interval={{ .Values.auditInterval }}
            - --hold={{ include "upgate.hold" . }}
            {{- range $value := list "workloadClusters" "openReports" "helmReleases" "readKubelets" "rehearse" }}
            {{- if get $.Values $value }}
            - --{{ kebabcase $value }}
            {{- end }}
            {{- end }}
            {{- with .Values.targetVersion }}
            - --target-version={{ . }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --tls-cert=/etc/upgate-tls/tls.crt
            - --tls-key=/etc/upgate-tls/tls.key
            {{- end }}
          env:
            # With an allocator's defaults, freed memory stays with each thread or in scattered holes.
            # The image has jemalloc on x86-64, and glibc's allocator elsewhere.
            - name: _RJEM_MALLOC_CONF
              value: narenas:1,dirty_decay_ms:1,tcache_max:512
            - name: GLIBC_TUNABLES
              value: glibc.malloc.arena_max=1:glibc.malloc.mxfast=0:glibc.malloc.mmap_threshold=131072:glibc.malloc.trim_threshold=524288
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/upgate, readOnly: true}
            {{- if .Values.certManager.enabled }}
            - {name: tls, mountPath: /etc/upgate-tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: upgate}
        {{- if .Values.certManager.enabled }}
        - name: tls
          secret: {secretName: upgate-serving}
        {{- end }}
