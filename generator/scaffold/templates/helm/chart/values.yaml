# Put a number or a boolean in quotes wherever its spelling matters: YAML reads 1.10 as 1.1, and no as false.
image:
  repository: "my-image"
  # The chart's appVersion by default. It may end in a digest, as in 1.2.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads. The others stand by, and all serve webhooks.
replicas: 2

# debug, info, warn or error. The operator's own by default.
logLevel: ""
# Narrows the operator and its roles to these namespaces. By default it watches what its code says.
watchNamespaces: []
# The operator's config file, as in `controllers: { order: { concurrency: 4 } }`.
config: {}

# These are added to the container and its pod.
args: []
env: []
envFrom: []
volumeMounts: []
volumes: []
resources: {}
podAnnotations: {}
podLabels: {}

nodeSelector: {}
tolerations: []
affinity: {}
# By default the replicas prefer different nodes.
topologySpreadConstraints: []
priorityClassName: ""

# False lets the operator issue its webhooks' certificate itself. By default, as its code says.
certManager: null

metrics:
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    labels: {}

crds:
  # False if another release, or something else, installs them. Helm never deletes them.
  install: true
