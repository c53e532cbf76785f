# The gateway, Triton on every GPU, Redis, Prometheus and Grafana. See docs/deployment.md.
name: gestured

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  gateway:
    <<: *service
    image: gestured:0.1.0
    build: {context: ., dockerfile: deploy/Dockerfile}
    # Every setting in .env is passed on. Those below have other defaults here.
    env_file: [{path: .env, required: false}]
    environment:
      GESTURED_HOST: 0.0.0.0
      # With no keys, the gateway refuses to start.
      GESTURED_API_KEYS: ${GESTURED_API_KEYS:-},${GESTURED_METRICS_KEY:-}
      GESTURED_PROCESSES: ${GESTURED_PROCESSES:-0}
      GESTURED_TRITON: ${GESTURED_TRITON:-triton:8001}
      GESTURED_REDIS: ${GESTURED_REDIS:-redis://redis:6379}
      GESTURED_RTP_PORTS: ${GESTURED_RTP_PORTS:-20000-20199}
      # The container's own address means nothing to a sender.
      GESTURED_RTP_ADVERTISED_HOST: ${GESTURED_RTP_ADVERTISED_HOST:-${GESTURED_PUBLIC_HOST:-127.0.0.1}}
    ports:
      - ${GESTURED_BIND:-127.0.0.1}:${GESTURED_HTTP_PORT:-8080}:${GESTURED_HTTP_PORT:-8080}
      - ${GESTURED_BIND:-127.0.0.1}:${GESTURED_GRPC_PORT:-50051}:${GESTURED_GRPC_PORT:-50051}
      - ${GESTURED_BIND:-127.0.0.1}:${GESTURED_RTP_PORTS:-20000-20199}:${GESTURED_RTP_PORTS:-20000-20199}/udp
    read_only: true
    cap_drop: [ALL]
    # So a path such as secrets/tls.crt means the same here as in the checkout.
    working_dir: /
    volumes: [/tmp, "./secrets:/secrets:ro", "./samples:/samples:ro"]
    stop_grace_period: 30s
    depends_on:
      triton: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, gestured, ready]
      interval: 10s
      start_period: 10s

  # Copies the hand tracker, which the image's build fetched, to where Triton can load it.
  tracker:
    image: gestured:0.1.0
    pull_policy: never
    entrypoint: [sh, -c, "gestured tracker --triton-repository /tracker || true"]
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    volumes: ["tracker:/tracker", /tmp]
    healthcheck: {disable: true}

  # Gives releases that an earlier version stored today's Triton configs.
  upgrade:
    image: gestured:0.1.0
    pull_policy: never
    command: [upgrade, --to, /models]
    user: "0"
    network_mode: none
    read_only: true
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    security_opt: ["no-new-privileges:true"]
    volumes: ["./model_repository:/models"]
    healthcheck: {disable: true}

  triton:
    <<: *service
    image: nvcr.io/nvidia/tritonserver:26.09-py3
    entrypoint:
      - tritonserver
      - --model-repository=/models
      - --model-repository=/tracker
      - --model-control-mode=poll
      - --repository-poll-secs=2
      - --exit-on-error=false
      - --strict-readiness=false
      - --disable-auto-complete-config
    # Picks each release's FP16 graphs, which load only on a GPU.
    command: [--model-config-name=gpu]
    volumes: ["./model_repository:/models:ro", "tracker:/tracker:ro"]
    depends_on:
      tracker: {condition: service_completed_successfully}
      upgrade: {condition: service_completed_successfully}
    shm_size: 1gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
    healthcheck:
      # Triton's own probe passes with no model loaded, as it is when the driver is too old.
      test:
        - CMD-SHELL
        - curl -fsS -d '{"ready":true}' http://127.0.0.1:8000/v2/repository/index | grep -q '[.]head"'
      interval: 5s
      start_period: 120s

  redis:
    <<: *service
    image: redis:8.2.2-alpine
    # Everything in it expires, and gateways refill it after a restart.
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-ttl]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    secrets: [metrics_key]
    configs: [{source: gateway_target, target: /etc/gestured-targets.yml}]
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]
      interval: 10s

  grafana:
    <<: *service
    image: grafana/grafana:12.1.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gestured.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
      interval: 10s

configs:
  gateway_target:
    content: |
      - targets: ["gateway:${GESTURED_HTTP_PORT:-8080}"]
        labels: {__scheme__: "http${GESTURED_TLS_CERT:+s}"}

secrets:
  metrics_key: {environment: GESTURED_METRICS_KEY}

volumes:
  prometheus:
  tracker:
