# For Traefik's file provider. Name $name-limits as a router's middleware and as its service's serversTransport.
# Each router counts on its own.
http:
  middlewares:
    $name-limits:
      chain:
        middlewares:
          - $name-one-bucket
          - $name-rate # $rate a second
          - $name-inflight # $concurrency at once
          - $name-body # $body bytes
    $name-one-bucket: {headers: {customRequestHeaders: {X-Gatescale-Bucket: all}}}
    $name-rate: {rateLimit: {average: $rate, period: 1s, burst: $rate, sourceCriterion: {requestHeaderName: X-Gatescale-Bucket}}}
    $name-inflight: {inFlightReq: {amount: $concurrency, sourceCriterion: {requestHeaderName: X-Gatescale-Bucket}}}
    $name-body: {buffering: {maxRequestBodyBytes: $body}}
  serversTransports:
    $name-limits:
      maxIdleConnsPerHost: 200 # as in Traefik's default transport
      forwardingTimeouts: {responseHeaderTimeout: $timeouts}
