image:
  repository: my-operator
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads. The others stand by, and all serve webhooks.
replicas: 2

resources:
  requests: { cpu: 20m, memory: 128Mi }
  limits: { memory: 512Mi }

podAnnotations: {}
nodeSelector: {}
tolerations: []
