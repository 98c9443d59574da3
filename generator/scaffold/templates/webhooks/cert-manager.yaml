# A long-lived authority signs the serving certificate, so that a renewal leaves the apiserver's
# caBundle as it is, and no request fails while the new certificate is on its way to the pods.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: my-operator-self-signed
  namespace: my-namespace
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: my-operator-authority
  namespace: my-namespace
spec:
  isCA: true
  commonName: my-operator-authority
  duration: 87600h
  secretName: my-operator-authority
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: my-operator-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: my-operator-authority
  namespace: my-namespace
spec:
  ca: { secretName: my-operator-authority }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: my-operator-webhook
  namespace: my-namespace
spec:
  dnsNames:
    - my-operator-webhook.my-namespace.svc
  secretName: my-operator-webhook
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef: { name: my-operator-authority }
