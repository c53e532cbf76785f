{{- $name := printf "%s-triton" .Release.Name }}
{{- $labels := include "gestured.labels" (list . "triton") }}
{{- $triton := .Values.triton }}
{{- $gpus := ternary (dict "limits" (dict "nvidia.com/gpu" $triton.gpus)) dict (gt (int $triton.gpus) 0) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $triton.replicas }}
  # A new pod cannot start until an old one has given up its GPUs.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      initContainers:
        - name: tracker
          image: {{ .Values.gateway.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          # Without the tracker, Triton still serves the models that do not need it.
          command: [sh, -c, "gestured tracker --triton-repository /tracker || true"]
          volumeMounts: [{name: tracker, mountPath: /tracker}, {name: scratch, mountPath: /tmp}]
      {{- if $triton.modelsClaim }}
        - name: upgrade
          image: {{ .Values.gateway.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          # If the claim cannot be written, `gestured verify` names the releases that needed this.
          command: [sh, -c, "gestured upgrade --to /models/model_repository || true"]
          volumeMounts: [{name: models, mountPath: /models}]
      {{- else }}
        - name: shipped-models
          image: {{ .Values.gateway.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          command:
            - python
            - -c
            - import shutil, gestured.repository as r; shutil.copytree(r.shipped_repository(), "/models/model_repository", dirs_exist_ok=True)
          volumeMounts: [{name: models, mountPath: /models}]
      {{- end }}
      containers:
        - name: triton
          image: {{ $triton.image | quote }}
          securityContext: {{- include "gestured.restricted" . | nindent 12 }}
          command:
            - tritonserver
            - --model-repository=/models/model_repository
            - --model-repository=/tracker
            - --model-control-mode=poll
            - --repository-poll-secs=5
            - --exit-on-error=false
            - --strict-readiness=false
            - --disable-auto-complete-config
            {{- if $gpus }}
            - --model-config-name=gpu
            {{- end }}
            {{- /* Gateways look for new replicas only when a connection ends. */}}
            - --grpc-max-connection-age=60000
            - --grpc-max-connection-age-grace=30000
          resources: {{- merge $gpus $triton.resources | toYaml | nindent 12 }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          {{- /* Triton's own probe passes with no model loaded, as it is when the driver is too old. */}}
          startupProbe:
            exec: &has-a-model
              command:
                - sh
                - -c
                - curl -fsS -d '{"ready":true}' http://127.0.0.1:8000/v2/repository/index | grep -q '[.]head"'
            failureThreshold: 60
          readinessProbe:
            exec: *has-a-model
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tracker, mountPath: /tracker, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: tracker, emptyDir: {}}
        {{- if $triton.modelsClaim }}
        - {name: models, persistentVolumeClaim: {claimName: {{ $triton.modelsClaim | quote }}}}
        {{- else }}
        - {name: models, emptyDir: {}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  # Headless, so that each gateway spreads its calls over every replica.
  clusterIP: None
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: grpc, port: 8001}
    - {name: metrics, port: 8002}
