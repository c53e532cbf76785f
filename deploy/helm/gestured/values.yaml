gateway:
  # Build it from deploy/Dockerfile and push it to your own registry.
  image: gestured:0.1.0
  replicas: 2
  autoscaling: {enabled: false, maxReplicas: 20, cpuPercent: 60}
  # One process fills about two cores, so add replicas rather than cores.
  resources:
    requests: {cpu: "2", memory: 512Mi}
    limits: {memory: 2Gi}
  serviceType: ClusterIP
  # A Secret whose entry `keys` holds "NAME KEY" lines. Changes apply without a restart.
  keysSecret: gestured-keys
  # A kubernetes.io/tls Secret. With mutualTls, its ca.crt signs the head units' certificates.
  tlsSecret: ""
  mutualTls: false
  # RTP must reach the one pod that opened the port, so this puts gateways on their nodes' network.
  # They then reach Triton and Redis from the nodes' addresses, which nodeCidr must cover.
  rtp: {enabled: false, ports: 20000-20199, nodeCidr: ""}
  # Further GESTURED_* settings. They overrule the chart's own.
  env: {}

triton:
  image: nvcr.io/nvidia/tritonserver:26.09-py3
  replicas: 1
  # For each pod; 0 runs on the CPU.
  gpus: 2
  resources:
    requests: {cpu: "2", memory: 4Gi}
  # A claim with a `model_repository` folder, which every Triton mounts. Empty: the shipped models.
  modelsClaim: ""

redis:
  # Your own Redis; empty runs one in the release.
  url: ""
  image: redis:8.2.2-alpine

# Who may scrape Triton's metrics port, as NetworkPolicy peers.
metricsFrom: []
