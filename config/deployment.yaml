apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatescale
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: gatescale}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gatescale}
    spec:
      serviceAccountName: gatescale
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gatescale
          image: gatescale:0.1.0
          args: [run]
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
