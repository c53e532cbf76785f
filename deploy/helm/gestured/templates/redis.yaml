{{- if not .Values.redis.url }}
{{- $labels := include "gestured.labels" (list . "redis") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-redis
  labels: {{- $labels | nindent 4 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          args: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-ttl]
          resources:
            requests: {cpu: 250m, memory: 640Mi}
          readinessProbe:
            tcpSocket: {port: 6379}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-redis
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: redis, port: 6379}]
{{- end }}
