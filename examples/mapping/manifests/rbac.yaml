# Derived from what the operator declares. Its --print-rbac writes this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: mapping
  namespace: mapping
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mapping
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [create, delete, get, list, patch, update, watch]
  - apiGroups: [gateway.example.com]
    resources: [mappings]
    verbs: [get, list, watch]
  - apiGroups: [gateway.example.com]
    resources: [mappings/finalizers]
    verbs: [update]
  - apiGroups: [gateway.example.com]
    resources: [mappings/status]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mapping
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mapping
subjects:
  - kind: ServiceAccount
    name: mapping
    namespace: mapping
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mapping
  namespace: mapping
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [mapping]
    verbs: [get, list, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mapping
  namespace: mapping
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mapping
subjects:
  - kind: ServiceAccount
    name: mapping
    namespace: mapping
