apiVersion: v1
kind: Namespace
metadata:
  name: crontab
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: crontab
  namespace: crontab
data:
  config.yaml: |
    version: 1
    health: { port: 8081 }
    metrics: { port: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crontab
  namespace: crontab
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: crontab
  template:
    metadata:
      labels:
        app.kubernetes.io/name: crontab
    spec:
      serviceAccountName: crontab
      enableServiceLinks: false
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
              app.kubernetes.io/name: crontab
      containers:
        - name: operator
          image: crontab:0.1.0
          args:
            - --config=/etc/crontab/config.yaml
          ports:
            - { name: webhook, containerPort: 9443 }
            - { name: metrics, containerPort: 8080 }
            - { name: health, containerPort: 8081 }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
          readinessProbe:
            httpGet: { path: /readyz, port: health }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: { cpu: 20m, memory: 128Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: config, mountPath: /etc/crontab }
            - { name: certificate, mountPath: /etc/webhook, readOnly: true }
      volumes:
        - name: config
          configMap: { name: crontab }
        - name: certificate
          secret: { secretName: webhook }
---
apiVersion: v1
kind: Service
metadata:
  name: crontab
  namespace: crontab
spec:
  selector:
    app.kubernetes.io/name: crontab
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: crontab
  namespace: crontab
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: crontab
