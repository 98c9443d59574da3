apiVersion: v1
kind: Service
metadata:
  name: my-operator-webhook
  namespace: my-namespace
spec:
  selector:
    app.kubernetes.io/name: my-operator
  ports:
    - { name: webhook, port: 443, targetPort: webhook }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: my-operator
  namespace: my-namespace
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: my-operator
