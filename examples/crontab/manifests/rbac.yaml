# Derived from what the operator declares. Its --print-rbac writes this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: crontab
  namespace: crontab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crontab
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [create, delete, get, list, patch, update, watch]
  - apiGroups: [stable.example.com]
    resources: [crontabs]
    verbs: [get, list, watch]
  - apiGroups: [stable.example.com]
    resources: [crontabs/finalizers]
    verbs: [update]
  - apiGroups: [stable.example.com]
    resources: [crontabs/status]
    verbs: [patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crontab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: crontab
subjects:
  - kind: ServiceAccount
    name: crontab
    namespace: crontab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crontab
  namespace: crontab
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [crontab]
    verbs: [get, list, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: crontab
  namespace: crontab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crontab
subjects:
  - kind: ServiceAccount
    name: crontab
    namespace: crontab
