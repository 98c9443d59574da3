apiVersion: v1
kind: Namespace
metadata:
  name: reports
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reports
  namespace: reports
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: reports
  namespace: reports
data:
  config.yaml: |
    version: 1
    health: { port: 8081 }
    metrics: { port: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: reports
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: reports
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reports
    spec:
      serviceAccountName: reports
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
              app.kubernetes.io/name: reports
      containers:
        - name: operator
          image: reports:0.1.0
          args:
            - --config=/etc/reports/config.yaml
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: database, key: url }
          ports:
            - { name: api, containerPort: 7443 }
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
            requests: { cpu: 50m, memory: 256Mi }
            limits: { memory: 1Gi }
          volumeMounts:
            - { name: config, mountPath: /etc/reports }
            - { name: certificate, mountPath: /etc/tls, readOnly: true }
      volumes:
        - name: config
          configMap: { name: reports }
        - name: certificate
          secret: { secretName: serving }
---
apiVersion: v1
kind: Service
metadata:
  name: reports
  namespace: reports
spec:
  selector:
    app.kubernetes.io/name: reports
  ports:
    - { name: api, port: 443, targetPort: api }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reports
  namespace: reports
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: reports
