# Annotations for an Ingress.
nginx.ingress.kubernetes.io/proxy-body-size: "$body"
nginx.ingress.kubernetes.io/proxy-read-timeout: "$timeout"
nginx.ingress.kubernetes.io/proxy-send-timeout: "$timeout"
