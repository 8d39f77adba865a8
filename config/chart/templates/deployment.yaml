{{- $secretFiles := list }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gatescale
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: gatescale}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gatescale}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: gatescale
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gatescale}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: gatescale
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - run
            - --leader-elect
            - --listen={{ if .Values.ipv6 }}[::]{{ else }}0.0.0.0{{ end }}:8080
            {{- with .Values.watchNamespaces }}
            - --namespace={{ join "," . }}
            {{- if not $.Values.clusterAccess }}
            - --no-shared-quotas
            {{- end }}
            {{- end }}
            {{- with .Values.gatewayNamespaces }}
            - --gateway-namespace={{ join "," . }}
            {{- end }}
            {{- range $name, $server := .Values.prometheus }}
            - {{ printf "--prometheus=%s=%s" $name $server.url | quote }}
            {{- range $file, $source := pick $server "token" "password" "ca" }}
            {{- $path := printf "%s/%s" $name $file }}
            {{- $item := dict "key" $source.key "path" $path }}
            {{- $secretFiles = append $secretFiles (dict "secret" (dict "name" $source.secret "items" (list $item))) }}
            - --prometheus-{{ $file }}-file={{ $name }}=/etc/prometheus/{{ $path }}
            {{- end }}
            {{- range $flag, $value := pick $server "user" "tenant" }}
            - {{ printf "--prometheus-%s=%s=%s" $flag $name $value | quote }}
            {{- end }}
            {{- with $server.namespaces }}
            - --prometheus-namespaces={{ $name }}={{ join "," . }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with $secretFiles }}
          volumeMounts:
            - {name: prometheus, mountPath: /etc/prometheus, readOnly: true}
      volumes:
        - name: prometheus
          projected:
            sources: {{ toJson . }}
      {{- end }}
