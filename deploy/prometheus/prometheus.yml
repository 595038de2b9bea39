# An example. Each station needs `monitoring: {address: ..., port: 9810}` in its station file: see docs/guides/controls/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: station
    static_configs:
      - targets: ["192.0.2.21:9810"]
        labels: {station: line1}
      - targets: ["192.0.2.22:9810"]
        labels: {station: line2}
