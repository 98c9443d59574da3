# A namespace of its own, because Pod Security allows a hostPath only at the privileged level.
apiVersion: v1
kind: Namespace
metadata:
  name: authorized-key
  labels:
    pod-security.kubernetes.io/enforce: privileged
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
