apiVersion: reports.example.com/v1
kind: ScanReport
metadata:
  name: web
  namespace: default
spec:
  image: web:1.4.0
  scanner: example-scanner
  findings:
    - id: EXAMPLE-0001
      severity: High
      package: libexample
      fixedIn: 2.1.7
      description: A long header overruns a buffer.
