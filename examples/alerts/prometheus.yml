# Each worker reports only what runs on it, so list them all.
#
#   prometheus --config.file prometheus.yml

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: tidemark
    static_configs:
      - targets: ["localhost:8083"]
