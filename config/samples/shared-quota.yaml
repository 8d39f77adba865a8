# The downstream's owner lists who may use it. A member then has:
#   quotas: [{name: payments, shared: payments-api, perReplica: 5}]
apiVersion: gatescale.dev/v1alpha1
kind: DownstreamQuota
metadata:
  name: payments-api
spec:
  limit: 500
  reserved: 50
  members:
    - {namespace: gateway, name: edge, guaranteed: 100, weight: 2}
    - {namespace: partners, name: partner-edge}
