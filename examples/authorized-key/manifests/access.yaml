# A namespace of its own, because Pod Security allows a hostPath only at the privileged level.
apiVersion: v1
kind: Namespace
metadata:
  name: authorized-key
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Some clusters, such as GKE's, admit critical pods outside kube-system only under a quota for them.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: critical-pods
  namespace: authorized-key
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
  name: authorized-key
  namespace: authorized-key
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: authorized-key
rules:
  - apiGroups: [node.chrishein.com]
    resources: [authorizedkeys]
    verbs: [list, watch]
  # To confirm that the CRD is gone, which revokes every key.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [authorizedkeys.node.chrishein.com]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: authorized-key
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: authorized-key
subjects:
  - kind: ServiceAccount
    name: authorized-key
    namespace: authorized-key
