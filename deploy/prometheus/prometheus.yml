global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gestured
    authorization: {credentials_file: /run/secrets/metrics_key}
    # With TLS, the certificate is for the public name, not for the one on Compose's own network.
    tls_config: {insecure_skip_verify: true}
    file_sd_configs: [{files: [/etc/gestured-targets.yml]}]
  - job_name: triton
    static_configs: [{targets: ["triton:8002"]}]
