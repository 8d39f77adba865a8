apiVersion: v1
kind: Namespace
metadata:
  name: gatescale-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
