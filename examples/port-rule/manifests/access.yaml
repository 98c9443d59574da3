# A namespace of its own, because Pod Security allows the host's network only at the privileged level.
apiVersion: v1
kind: Namespace
metadata:
  name: port-rule
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Some clusters, such as GKE's, admit critical pods outside kube-system only under a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical-pods
  namespace: port-rule
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical] }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: port-rule
  namespace: port-rule
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: port-rule
rules:
  - apiGroups: [firewalld.fedoraproject.org]
    resources: [ports]
    verbs: [list, watch]
  # To confirm that the CRD is gone, which closes every guarded port.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [ports.firewalld.fedoraproject.org]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: port-rule
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: port-rule
subjects:
  - kind: ServiceAccount
    name: port-rule
    namespace: port-rule
