# Lets the operator see a paused ScaledObject, which has no HPA and still sets the count.
# Apply it as it is, or set targets.keda in the chart, which takes the rules from it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatescale-keda
rules:
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-keda
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-keda}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
