# A long-lived authority signs the serving certificate, so a renewal leaves the apiserver's
# caBundle as it is. A self-signed serving certificate would fail requests at each renewal, until
# the kubelet had brought the new one to every pod.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: reports
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: authority
  namespace: reports
spec:
  isCA: true
  commonName: reports-authority
  duration: 87600h
  secretName: authority
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: authority
  namespace: reports
spec:
  ca: { secretName: authority }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: serving
  namespace: reports
spec:
  dnsNames: [reports.reports.svc]
  secretName: serving
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef: { name: authority }
