# For policies on a Gateway. A DaemonSet is read only to say why a Gateway cannot be scaled.
# Apply it as it is, or set targets.gateways in the chart, which takes the rules from it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatescale-gateways
rules:
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-gateways
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-gateways}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatescale-gatewayclasses
rules:
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-gatewayclasses
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-gatewayclasses}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
