{{- /* What follows from the operator's code. templates/generated/ defines it, and "text". */}}
{{- $pod := include "my-operator.pod" . | fromYaml }}

{{- /* The values, with text wherever Kubernetes wants text. */}}
{{- $values := dict }}
{{- range $name := list "image" "args" "podAnnotations" "podLabels" "nodeSelector" "priorityClassName" }}
{{- $_ := include "my-operator.text" (list (dict $name (index $.Values $name)) ".Values") | fromYaml | merge $values }}
{{- end }}
{{- range $name := list "imagePullSecrets" "env" "envFrom" "tolerations" "affinity" "topologySpreadConstraints" "volumeMounts" "volumes" }}
{{- $kept := list "optional" "tolerationSeconds" "weight" "maxSkew" "minDomains" "readOnly" "mode" "defaultMode" "expirationSeconds" }}
{{- $_ := include "my-operator.text" (concat (list (dict $name (index $.Values $name)) ".Values") $kept) | fromYaml | merge $values }}
{{- end }}
{{- if and (kindIs "float64" .Values.image.tag) (lt (int .Values.image.tag) 100) }}
{{- fail "image.tag was read as a number, in which 1.0 and 1 are the same: put it in quotes" }}
{{- end }}

{{- $annotations := merge $pod.annotations ($values.podAnnotations | default dict) }}
{{- $args := list }}
{{- with .Values.logLevel }}{{ $args = append $args (print "--log-level=" .) }}{{ end }}
{{- with include "my-operator.watchNamespaces" . | fromYamlArray }}
{{- $args = append $args (print "--watch-namespaces=" (join "," .)) }}
{{- end }}
{{- with $config := .Values.config }}
{{- range $values.args }}
{{- if regexMatch "^--config(=|$)" . }}{{ fail "args has a --config, which would hide the value config: use only one of them" }}{{ end }}
{{- end }}
{{- $args = append $args "--config=/etc/operator/config.json" }}
{{- $_ := set $annotations "checksum/config" (toJson $config | sha256sum) }}
{{- $_ = append $pod.volumeMounts (dict "name" "config" "mountPath" "/etc/operator" "readOnly" true) | set $pod "volumeMounts" }}
{{- $_ = append $pod.volumes (dict "name" "config" "configMap" (dict "name" "my-operator")) | set $pod "volumes" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: my-operator
  namespace: {{ quote $.Release.Namespace }}
data:
  config.json: {{ toJson $config | toJson }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: my-operator
  namespace: {{ quote .Release.Namespace }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- with $pod.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: my-operator
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "my-operator") ($values.podLabels | default dict) | toJson }}
      annotations: {{ toJson $annotations }}
    spec:
      serviceAccountName: my-operator
      enableServiceLinks: false
      {{- range $name := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
      {{- with index $values $name }}
      {{ $name }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not $values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: my-operator
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      {{- with concat $pod.volumes ($values.volumes | default list) }}
      volumes: {{ toJson . }}
      {{- end }}
      containers:
        - name: operator
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion) | toJson }}
          imagePullPolicy: {{ toJson $values.image.pullPolicy }}
          {{- with concat $args ($values.args | default list) }}
          args: {{ toJson . }}
          {{- end }}
          {{- $given := dict }}
          {{- range $values.env }}{{ $_ := set $given .name true }}{{ end }}
          env:
            {{- range concat (list (dict "name" "METRICS_PORT" "value" (toString $pod.metricsPort)) (dict "name" "HEALTH_PORT" "value" "8081")) $pod.env }}
            {{- if not (hasKey $given .name) }}
            - {{ toJson . }}
            {{- end }}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- with $values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - { name: metrics, containerPort: {{ $pod.metricsPort }} }
            - { name: health, containerPort: 8081 }
            {{- range $pod.ports }}
            - {{ toJson . }}
            {{- end }}
          livenessProbe:
            httpGet: { path: /healthz, port: health }
          readinessProbe:
            httpGet: { path: /readyz, port: health }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources: {{ toJson .Values.resources }}
          {{- with concat $pod.volumeMounts ($values.volumeMounts | default list) }}
          volumeMounts: {{ toJson . }}
          {{- end }}
