# Derived from the registered webhooks by renderWebhooks. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: crontabs.stable.example.com
  annotations:
    cert-manager.io/inject-ca-from: crontab/webhook
spec:
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions:
        - v1
      clientConfig:
        service:
          namespace: crontab
          name: crontab
          path: /convert.crontabs.stable.example.com
