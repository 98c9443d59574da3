# Derived from what the operator declares. Its --print-rbac writes this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bucket
  namespace: bucket
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bucket
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, get, list, patch, update, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [s3.example.com]
    resources: [buckets]
    verbs: [get, list, patch, watch]
  - apiGroups: [s3.example.com]
    resources: [buckets/finalizers]
    verbs: [update]
  - apiGroups: [s3.example.com]
    resources: [buckets/status]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bucket
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bucket
subjects:
  - kind: ServiceAccount
    name: bucket
    namespace: bucket
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bucket
  namespace: bucket
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bucket]
    verbs: [get, list, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bucket
  namespace: bucket
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bucket
subjects:
  - kind: ServiceAccount
    name: bucket
    namespace: bucket
