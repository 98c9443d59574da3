apiVersion: v1
kind: Namespace
metadata:
  name: bucket
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bucket
  namespace: bucket
data:
  config.yaml: |
    version: 1
    health: { port: 8081 }
    metrics: { port: 8080 }
    settings:
      endpoint: https://s3.example.com
      region: us-east-1
      credentials: /etc/s3
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bucket
  namespace: bucket
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: bucket
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bucket
    spec:
      serviceAccountName: bucket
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
              app.kubernetes.io/name: bucket
      containers:
        - name: operator
          image: bucket:0.1.0
          args:
            - --config=/etc/bucket/config.yaml
          ports:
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
            - { name: config, mountPath: /etc/bucket }
            - { name: credentials, mountPath: /etc/s3, readOnly: true }
      volumes:
        - name: config
          configMap: { name: bucket }
        - name: credentials
          secret: { secretName: s3 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bucket
  namespace: bucket
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: bucket
