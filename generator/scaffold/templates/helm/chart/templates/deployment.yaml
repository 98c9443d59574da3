{{- $servesWebhooks := include "my-operator.servesWebhooks" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: my-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: my-operator
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: my-operator
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: my-operator
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - { name: METRICS_PORT, value: "8080" }
            - { name: HEALTH_PORT, value: "8081" }
            {{- if $servesWebhooks }}
            - { name: WEBHOOK_CERT_DIR, value: /etc/webhook }
            {{- end }}
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: health, containerPort: 8081 }
            {{- if $servesWebhooks }}
            - { name: webhook, containerPort: 9443 }
            {{- end }}
          livenessProbe:
            httpGet: { path: /healthz, port: health }
          readinessProbe:
            httpGet: { path: /readyz, port: health }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources: {{ toJson .Values.resources }}
      {{- if $servesWebhooks }}
          volumeMounts:
            - { name: webhook, mountPath: /etc/webhook, readOnly: true }
      volumes:
        - name: webhook
          secret: { secretName: my-operator-webhook }
      {{- end }}
