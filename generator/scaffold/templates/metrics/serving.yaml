apiVersion: v1
kind: Service
metadata:
  name: my-operator-metrics
  namespace: my-namespace
  labels:
    app.kubernetes.io/name: my-operator
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: my-operator
  ports:
    - { name: https, port: 8443, targetPort: metrics }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: my-operator-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
