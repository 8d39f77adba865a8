# KongPlugins. Name them in the annotation konghq.com/plugins. Each service counts on its own.
apiVersion: v1
kind: List
items:
  - {apiVersion: configuration.konghq.com/v1, kind: KongPlugin, metadata: {name: $name-rate}, plugin: rate-limiting, config: {second: $rate, policy: local, limit_by: service}}
  - {apiVersion: configuration.konghq.com/v1, kind: KongPlugin, metadata: {name: $name-body}, plugin: request-size-limiting, config: {allowed_payload_size: $body, size_unit: bytes}}
