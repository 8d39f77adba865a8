# The roles are in chart/roles.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatescale
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale}
subjects:
  - {kind: ServiceAccount, name: gatescale}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-cluster}
subjects:
  - {kind: ServiceAccount, name: gatescale}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatescale-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gatescale-election}
subjects:
  - {kind: ServiceAccount, name: gatescale}
