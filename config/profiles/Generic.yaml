# Any gateway. Its limits also serve the profiles that have no format of their own.
name: Generic
limits:
  file: limits.yaml
  template: |
    # Limits for one replica. Count all clients together, and refuse the excess instead of queueing it.
    requestsPerSecond: $rate
    inflightRequests: $concurrency
    maxBodyBytes: $body
    timeoutSeconds: $timeout
