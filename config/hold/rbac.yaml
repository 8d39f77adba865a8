apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatescale-hold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-hold
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-hold}
subjects:
  - {kind: ServiceAccount, name: gatescale-hold, namespace: gatescale-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-slices
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-slices}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatescale-holders
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gatescale-holders}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
