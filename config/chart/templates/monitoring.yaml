{{- if .Values.service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: gatescale
  namespace: {{ quote .Release.Namespace }}
  labels: {app.kubernetes.io/name: gatescale}
spec:
  selector: {app.kubernetes.io/name: gatescale}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gatescale
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchExpressions: [{key: app.kubernetes.io/name, operator: In, values: [gatescale, gatescale-hold]}]
  podMetricsEndpoints:
    # The label `namespace` must stay the policy's, and not become the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gatescale
  namespace: {{ quote .Release.Namespace }}
  labels: {{ toJson .Values.prometheusRule.labels }}
spec: {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
