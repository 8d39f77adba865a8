# Apply this in the gateway's namespace. Each filter chain (a plain port, or one TLS server) counts on its own.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: $name-limits}
spec:
  workloadSelector: {labels: $selector}
  configPatches:
    - {applyTo: HTTP_FILTER, match: {context: GATEWAY}, patch: {operation: INSERT_FIRST, value: {name: envoy.filters.http.buffer, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.buffer.v3.Buffer, max_request_bytes: $body}}}}
    - {applyTo: HTTP_FILTER, match: {context: GATEWAY}, patch: {operation: INSERT_FIRST, value: {name: envoy.filters.http.local_ratelimit, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit, stat_prefix: gatescale, token_bucket: {max_tokens: $rate, tokens_per_fill: $rate, fill_interval: 1s}, filter_enabled: {default_value: {numerator: 100}}, filter_enforced: {default_value: {numerator: 100}}}}}}
