{{- /* Helm never upgrades a chart's crds/ folder. Templates it does upgrade, and the annotation keeps them. */}}
{{- if .Values.crds.enabled }}
{{ .Files.Get "crds.yaml" | replace "\nmetadata:\n" "\nmetadata:\n  annotations:\n    helm.sh/resource-policy: keep\n" }}
{{- end }}
