# Limits for one replica. Count all clients together, and refuse the excess instead of queueing it.
requestsPerSecond: $rate
inflightRequests: $concurrency
maxBodyBytes: $body
timeoutSeconds: $timeout
