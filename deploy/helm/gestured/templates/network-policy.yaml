# Triton and Redis have no authentication, so only gateways may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-backends
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [triton, redis]}
  ingress:
    - ports: [{port: 8001}, {port: 6379}]
      from:
        - podSelector:
            matchLabels: {{- include "gestured.labels" (list . "gateway") | nindent 14 }}
        {{- if .Values.gateway.rtp.enabled }}
        - ipBlock: {cidr: {{ required "gateway.rtp.nodeCidr is needed with RTP" .Values.gateway.rtp.nodeCidr | quote }}}
        {{- end }}
    {{- with .Values.metricsFrom }}
    - ports: [{port: 8002}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
