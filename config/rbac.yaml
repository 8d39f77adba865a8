apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatescale
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gatescale
rules:
  - {apiGroups: [gatescale.dev], resources: [gatewayscalingpolicies], verbs: [list, watch, patch]}
  - {apiGroups: [gatescale.dev], resources: [downstreamquotas], verbs: [list, watch]}
  - {apiGroups: [gatescale.dev], resources: [downstreamquotas/status], verbs: [patch]}
  - {apiGroups: [gatescale.dev], resources: [gatewayscalingpolicies/status], verbs: [patch]}
  - {apiGroups: [gatescale.dev], resources: [scalingrecords], verbs: [get, list, create, delete]}
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [get, list, watch, patch]}
  - {apiGroups: [apps], resources: [deployments/scale, statefulsets/scale], verbs: [patch]}
  # The API server asks for delete from whoever gives an adopted object an owner.
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # For quotas and scraping. Only spread.balanceScaleIn patches pods and reads nodes.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # For guardrails, and for a target at zero, where the HPA reads nothing.
  - {apiGroups: [external.metrics.k8s.io], resources: ["*"], verbs: [list]}
  - {apiGroups: [custom.metrics.k8s.io], resources: ["*"], verbs: [get]}
  # For loadShedding.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch]}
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
kind: Role
metadata:
  name: gatescale-election
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gatescale], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatescale-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gatescale-election}
subjects:
  - {kind: ServiceAccount, name: gatescale}
