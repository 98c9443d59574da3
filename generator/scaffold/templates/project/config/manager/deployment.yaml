apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
spec:
  # One leads. The other stands by, and both serve webhooks.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: my-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: my-operator
    spec:
      serviceAccountName: my-operator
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
              app.kubernetes.io/name: my-operator
      containers:
        - name: operator
          image: operator
          env:
            - { name: METRICS_PORT, value: "8443" }
            - { name: HEALTH_PORT, value: "8081" }
          ports:
            - { name: metrics, containerPort: 8443 }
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
