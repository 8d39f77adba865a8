{{- /* A role and its binding. Without a namespace, they are cluster-wide. */}}
{{- define "gatescale.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := pick . "name" "namespace" | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: gatescale, namespace: {{ quote .home }}}
{{- end }}

{{- $home := .Release.Namespace }}
{{- $rules := dict }}
{{- range .Files.Get "roles.yaml" | splitList "\n---\n" }}
{{- $role := fromYaml . }}
{{- $_ := set $rules $role.metadata.name $role.rules }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatescale
  namespace: {{ quote $home }}
{{- include "gatescale.grant" (dict "name" "gatescale-election" "namespace" $home "rules" (get $rules "gatescale-election") "home" $home) }}
{{- range .Values.watchNamespaces }}
{{- include "gatescale.grant" (dict "name" "gatescale" "namespace" . "rules" $rules.gatescale "home" $home) }}
{{- end }}
{{- if not .Values.watchNamespaces }}
{{- include "gatescale.grant" (dict "name" "gatescale" "rules" $rules.gatescale "home" $home) }}
{{- include "gatescale.grant" (dict "name" "gatescale-cluster" "rules" (get $rules "gatescale-cluster") "home" $home) }}
{{- else if .Values.clusterAccess }}
{{- /* A cluster may have several such releases. */}}
{{- include "gatescale.grant" (dict "name" (print "gatescale-cluster-" $home) "rules" (get $rules "gatescale-cluster") "home" $home) }}
{{- end }}
