# Apply this in the Gateway's namespace. Each route counts on its own.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata: {name: $name-limits}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: $label[gateway.envoyproxy.io/owning-gateway-name]}]
  rateLimit: {type: Local, local: {rules: [{limit: {requests: $rate, unit: Second}}]}}
  circuitBreaker: {maxParallelRequests: $concurrency}
  requestBuffer: {limit: $body}
  timeout: {http: {requestTimeout: $timeouts}}
