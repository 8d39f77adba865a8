# The least that a policy needs. The container must have a CPU request, and the cluster a metrics server.
apiVersion: gatescale.dev/v1alpha1
kind: GatewayScalingPolicy
metadata:
  name: edge
spec:
  targetRef: {kind: Deployment, name: gateway}
  bounds: {minReplicas: 3, maxReplicas: 12}
  metrics:
    - {name: cpu, resource: {name: cpu}, utilization: 60}
