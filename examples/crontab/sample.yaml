apiVersion: stable.example.com/v1
kind: CronTab
metadata:
  name: nightly
spec:
  cronSpec: 30 2 * * *
---
apiVersion: stable.example.com/v2
kind: CronTab
metadata:
  name: weekly
spec:
  schedule: { minute: "0", hour: "6", dayOfWeek: MON }
