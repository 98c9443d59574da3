# Derived from the registered webhooks by renderWebhooks. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: crontab
  annotations:
    cert-manager.io/inject-ca-from: crontab/webhook
webhooks:
  - name: default.v1.crontabs.stable.example.com
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        namespace: crontab
        name: crontab
        path: /default.v1.crontabs.stable.example.com
    rules:
      - apiGroups:
          - stable.example.com
        apiVersions:
          - v1
        resources:
          - crontabs
        operations:
          - CREATE
          - UPDATE
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Exact
    timeoutSeconds: 10
  - name: default.v2.crontabs.stable.example.com
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        namespace: crontab
        name: crontab
        path: /default.v2.crontabs.stable.example.com
    rules:
      - apiGroups:
          - stable.example.com
        apiVersions:
          - v2
        resources:
          - crontabs
        operations:
          - CREATE
          - UPDATE
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Exact
    timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: crontab
  annotations:
    cert-manager.io/inject-ca-from: crontab/webhook
webhooks:
  - name: validate.v1.crontabs.stable.example.com
    admissionReviewVersions:
      - v1
    clientConfig:
      service:
        namespace: crontab
        name: crontab
        path: /validate.v1.crontabs.stable.example.com
    rules:
      - apiGroups:
          - stable.example.com
        apiVersions:
          - v1
        resources:
          - crontabs
        operations:
          - CREATE
          - UPDATE
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
