name: APISIX
container: apisix
signs:
  - [{image: apisix}]
  - [usualName]
readiness: /status/ready on port 7085
drainLimit: {default: 240, how: "nginx_config.worker_shutdown_timeout: {}s"}
# The chart renders either its own HPA or the field, and a null resets the count too.
omitReplicas: remove /spec/replicas with a post-renderer
metrics:
  enable: set apisix.prometheus.enabled=true in the chart
  port: 9091
  path: /apisix/prometheus/metrics
  cacheSeconds: 15
  countsScrapes: true
  series:
    - {dimension: requestsPerSecond, type: Rate, name: apisix_http_requests_total}
    # nginx has no gauge of requests in flight. Connections that it is writing to are the nearest.
    - {dimension: inflightRequests, type: Gauge, name: apisix_nginx_http_current_connections, labels: {state: {is: writing}}}
    - {dimension: connections, type: Gauge, name: apisix_nginx_http_current_connections, labels: {state: {is: active}}}
limits:
  file: route.yaml
  template: |
    # Fields of an APISIX route. The plugins also fit a global rule, which counts all routes together.
    plugins:
      limit-req: {rate: $rate, burst: $rate, nodelay: true, key_type: var, key: hostname, rejected_code: 429}
      limit-conn: {conn: $concurrency, burst: 0, default_conn_delay: 0.1, key_type: var, key: hostname, rejected_code: 503}
      client-control: {max_body_size: $body}
    timeout: {connect: $timeout, send: $timeout, read: $timeout}
