apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: my-operator-metrics
  namespace: my-namespace
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: my-operator
      app.kubernetes.io/component: metrics
  endpoints:
    - port: https
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: my-operator-metrics
        ca:
          secret: { name: my-operator-certificate, key: ca.crt }
