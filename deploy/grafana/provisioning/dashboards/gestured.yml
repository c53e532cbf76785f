apiVersion: 1
providers:
  - {name: gestured, type: file, options: {path: /etc/grafana/dashboards}}
