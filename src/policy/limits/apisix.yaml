# Fields of an APISIX route. The plugins also fit a global rule, which counts all routes together.
plugins:
  limit-req: {rate: $rate, burst: $rate, nodelay: true, key_type: var, key: hostname, rejected_code: 429}
  limit-conn: {conn: $concurrency, burst: 0, default_conn_delay: 0.1, key_type: var, key: hostname, rejected_code: 503}
  client-control: {max_body_size: $body}
timeout: {connect: $timeout, send: $timeout, read: $timeout}
