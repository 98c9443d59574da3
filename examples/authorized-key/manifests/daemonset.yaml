apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: authorized-key
  namespace: authorized-key
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: authorized-key
  template:
    metadata:
      labels:
        app.kubernetes.io/name: authorized-key
    spec:
      serviceAccountName: authorized-key
      # A node without this pod would go on honouring revoked keys.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      enableServiceLinks: false
      securityContext:
        # The owner of the mounted directory, who needs no capability to write there.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: authorized-key:0.1.0
          args:
            - --file=/host/ssh/authorized_keys
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: { cpu: 5m, memory: 64Mi }
            limits: { memory: 256Mi }
          volumeMounts:
            - name: ssh
              mountPath: /host/ssh
      volumes:
        # The directory, because a file that is itself a mount cannot be replaced atomically.
        - name: ssh
          hostPath:
            path: /root/.ssh
            type: DirectoryOrCreate
