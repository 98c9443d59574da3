apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: port-rule
  namespace: port-rule
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: port-rule
  template:
    metadata:
      labels:
        app.kubernetes.io/name: port-rule
    spec:
      serviceAccountName: port-rule
      hostNetwork: true
      nodeSelector:
        kubernetes.io/os: linux
      # A node without this pod would keep the ports of deleted rules open.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      enableServiceLinks: false
      securityContext:
        # Kubernetes gives an added capability to root only.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: port-rule:0.1.0
          args:
            - --ports=20000-20999
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN]
          resources:
            requests: { cpu: 5m, memory: 64Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # For the file that nft reads. It is in memory, so that a full disk stops no update.
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 32Mi }
