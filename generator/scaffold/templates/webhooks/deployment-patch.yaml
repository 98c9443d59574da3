apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
  namespace: my-namespace
spec:
  template:
    spec:
      containers:
        - name: operator
          env:
            - { name: WEBHOOK_CERT_DIR, value: /etc/webhook }
          ports:
            - { name: webhook, containerPort: 9443 }
          volumeMounts:
            - { name: webhook, mountPath: /etc/webhook, readOnly: true }
      volumes:
        - name: webhook
          secret: { secretName: my-operator-webhook }
