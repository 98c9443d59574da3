{{- /* Ends the names of what is outside the release's namespace, so that releases do not collide. */}}
{{- define "my-operator.suffix" }}
{{- if ne .Release.Namespace "my-namespace" }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "my-operator.usesCertManager" }}
{{- if kindIs "bool" .Values.certManager | ternary .Values.certManager my-cert-manager }}true{{ end }}
{{- end }}

{{- define "my-operator.watchNamespaces" }}
{{- include "my-operator.text" (list (.Values.watchNamespaces | default list) "watchNamespaces") | fromYamlArray | uniq | toJson }}
{{- end }}

{{- /*
A value with every number and boolean in it as text. It takes a list: the value, its name, and any
keys whose values are to stay as they are. Helm reads 1.10 as 1.1, so such a number is refused.
*/}}
{{- define "my-operator.text" }}
{{- $value := index . 0 }}
{{- $name := index . 1 }}
{{- $kept := slice . 2 }}
{{- if kindIs "map" $value -}}
{ {{- range $key, $each := $value }}
{{- if not (kindIs "invalid" $each) }} {{ toJson $key }}:
{{- if has $key $kept }} {{ toJson $each }},
{{- else }} {{ include "my-operator.text" (concat (list $each (printf "%s.%s" $name $key)) $kept) }},
{{- end }}
{{- end }}
{{- end }} }
{{- else if kindIs "slice" $value -}}
[ {{- range $index, $each := $value }} {{ include "my-operator.text" (concat (list $each (printf "%s[%d]" $name $index)) $kept) }},{{ end }} ]
{{- else if or (kindIs "string" $value) (kindIs "invalid" $value) }}
{{- toJson $value }}
{{- else if and (kindIs "float64" $value) (not (regexMatch "^-?[0-9]{1,15}$" (toJson $value))) }}
{{- fail (printf "%s was read as a number, which may have lost digits: put it in quotes" $name) }}
{{- else }}
{{- toJson $value | quote }}
{{- end }}
{{- end }}
