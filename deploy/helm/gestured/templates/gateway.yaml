{{- $name := printf "%s-gateway" .Release.Name }}
{{- $labels := include "gestured.labels" (list . "gateway") }}
{{- $gateway := .Values.gateway }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $gateway.tlsSecret) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ $gateway.replicas }}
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
            - {name: GESTURED_TRITON, value: "dns:///{{ .Release.Name }}-triton:8001"}
            - {name: GESTURED_REDIS, value: {{ .Values.redis.url | default (printf "redis://%s-redis:6379" .Release.Name) | quote }}}
            - {name: GESTURED_API_KEYS_FILE, value: /keys/keys}
            - {name: GESTURED_PROMOTE_AFTER_S, value: "30"}
            - {name: GESTURED_WORKERS, value: "6"}
            - {name: GESTURED_MAX_QUEUE, value: "16"}
            {{- if $gateway.tlsSecret }}
            - {name: GESTURED_TLS_CERT, value: /tls/tls.crt}
            - {name: GESTURED_TLS_KEY, value: /tls/tls.key}
            {{- end }}
            {{- if $gateway.mutualTls }}
            - {name: GESTURED_TLS_CLIENT_CA, value: /tls/ca.crt}
            {{- end }}
            {{- if $gateway.rtp.enabled }}
            - {name: GESTURED_RTP_PORTS, value: {{ $gateway.rtp.ports | quote }}}
            - name: GESTURED_RTP_ADVERTISED_HOST
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- end }}
            {{- range $key, $value := $gateway.env }}
            - {name: {{ $key | quote }}, value: {{ $value | quote }}}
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
