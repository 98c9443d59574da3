apiVersion: v1
kind: Namespace
metadata:
  name: mapping
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mapping
  namespace: mapping
data:
  config.yaml: |
    version: 1
    health: { port: 8081 }
    metrics: { port: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mapping
  namespace: mapping
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: mapping
  template:
    metadata:
      labels:
        app.kubernetes.io/name: mapping
    spec:
      serviceAccountName: mapping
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
              app.kubernetes.io/name: mapping
      containers:
        - name: operator
          image: mapping:0.1.0
          args:
            - --config=/etc/mapping/config.yaml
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
            - { name: config, mountPath: /etc/mapping }
      volumes:
        - name: config
          configMap: { name: mapping }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: mapping
  namespace: mapping
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: mapping
