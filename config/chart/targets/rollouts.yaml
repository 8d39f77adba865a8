# For policies on a Rollout. The operator gets no right to write the Rollout itself.
# Apply it as it is, or set targets.rollouts in the chart, which takes the rules from it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatescale-rollouts
rules:
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gatescale-rollouts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gatescale-rollouts}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: gatescale-system}
