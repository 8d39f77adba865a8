apiVersion: v2
name: gatescale
description: Scales API gateways from their load-tested capacity, and says why
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
