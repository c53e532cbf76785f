{{- $name := printf "%s-gateway" .Release.Name }}
{{- $labels := include "gestured.labels" (list . "gateway") }}
{{- $gateway := .Values.gateway }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $gateway.tlsSecret) }}
{{- $env := dict "GESTURED_API_KEYS_FILE" "/keys/keys" "GESTURED_PROMOTE_AFTER_S" 30 "GESTURED_WORKERS" 6 "GESTURED_MAX_QUEUE" 16 }}
{{- $_ := set $env "GESTURED_TRITON" (printf "dns:///%s-triton:8001" .Release.Name) }}
{{- $_ = set $env "GESTURED_REDIS" (.Values.redis.url | default (printf "redis://%s-redis:6379" .Release.Name)) }}
{{- if $gateway.tlsSecret }}
{{- $_ = set $env "GESTURED_TLS_CERT" "/tls/tls.crt" }}
{{- $_ = set $env "GESTURED_TLS_KEY" "/tls/tls.key" }}
{{- end }}
{{- if $gateway.mutualTls }}
{{- $_ = set $env "GESTURED_TLS_CLIENT_CA" "/tls/ca.crt" }}
{{- end }}
{{- if $gateway.rtp.enabled }}
{{- $_ = set $env "GESTURED_RTP_PORTS" $gateway.rtp.ports }}
{{- end }}
{{- range $key, $value := $gateway.env }}
{{- /* Numbers from a values file are floats, and a large one would be written as 1e+06. */}}
{{- $_ = set $env $key (ternary (toJson $value) $value (kindIs "float64" $value)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ $gateway.replicas }}
  {{- end }}
  {{- if $gateway.rtp.enabled }}
  # On a node's network, a new pod cannot start until an old one has given up its ports.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # Otherwise a Service named gestured-* would set GESTURED_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      {{- if $gateway.rtp.enabled }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - name: gateway
          image: {{ $gateway.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          resources: {{- toYaml $gateway.resources | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 50051}
          env:
            {{- range $key, $value := $env }}
            - {name: {{ $key | quote }}, value: {{ $value | quote }}}
            {{- end }}
            {{- if and $gateway.rtp.enabled (not (hasKey $env "GESTURED_RTP_ADVERTISED_HOST")) }}
            - name: GESTURED_RTP_ADVERTISED_HOST
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            initialDelaySeconds: 10
            timeoutSeconds: 3
          lifecycle:
            # Keep serving until the Service has stopped sending new callers.
            preStop: {exec: {command: [sleep, "5"]}}
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            - {name: uploads, mountPath: /tmp}
            {{- if $gateway.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: keys, secret: {secretName: {{ $gateway.keysSecret | quote }}}}
        - {name: uploads, emptyDir: {}}
        {{- if $gateway.tlsSecret }}
        - {name: tls, secret: {secretName: {{ $gateway.tlsSecret | quote }}}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ $gateway.serviceType }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: http, port: 8080}
    - {name: grpc, port: 50051}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- if $gateway.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $gateway.replicas }}
  maxReplicas: {{ $gateway.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $gateway.autoscaling.cpuPercent }}}
{{- end }}
