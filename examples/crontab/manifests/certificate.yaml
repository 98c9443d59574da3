# A long-lived authority signs the serving certificate, so a renewal leaves the apiserver's
# caBundle as it is. A self-signed serving certificate would fail requests at each renewal, until
# the kubelet had brought the new one to every pod.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: crontab
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: authority
  namespace: crontab
spec:
  isCA: true
  commonName: crontab-authority
  duration: 87600h
  secretName: authority
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: authority
  namespace: crontab
spec:
  ca: { secretName: authority }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: webhook
  namespace: crontab
spec:
  dnsNames: [crontab.crontab.svc]
  secretName: webhook
  privateKey: { algorithm: ECDSA, rotationPolicy: Always }
  issuerRef: { name: authority }
