apiVersion: s3.example.com/v1
kind: Bucket
metadata:
  name: photos
spec:
  versioning: true
  tags:
    team: web
