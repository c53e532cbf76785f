# With no GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  triton:
    command: [--allow-gpu-metrics=false]
    deploy: !reset null
