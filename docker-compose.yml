# A local stack with a cluster of its own: `docker compose up --build --scale pv-label=3`. See docs/deploy.md.
name: tenure

x-service: &service
  build: { context: ., dockerfile: deploy/Dockerfile }
  environment:
    KUBECONFIG: /kube/services.yaml
    NATS_URL: nats://nats:4222
    TENURE_MODE: enforce
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  volumes: ['kubeconfig:/kube:ro']
  # Every replica answers to this name, which is how Prometheus finds them.
  networks: { default: { aliases: [tenure-services] } }
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  restart: unless-stopped
  depends_on:
    setup: { condition: service_completed_successfully }
    nats: { condition: service_started }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s

services:
  watcher: { <<: *service, command: run watcher --host 0.0.0.0 --port 8080 }
  namespace: { <<: *service, command: run namespace --host 0.0.0.0 --port 8080 }
  finalizer: { <<: *service, command: run finalizer --host 0.0.0.0 --port 8080 }
  tenant-status: { <<: *service, command: run tenant-status --host 0.0.0.0 --port 8080 }
  pv-label: { <<: *service, command: run pv-label --host 0.0.0.0 --port 8080 }

  # A control plane with no node. metrics-server could never start, and its dead APIService would hold every namespace.
  kubernetes:
    image: &k3s rancher/k3s:v1.33.4-k3s1
    command:
      - server
      - --disable-agent
      - --disable=coredns,servicelb,traefik,local-storage,metrics-server
      - --disable-cloud-controller
      - --egress-selector-mode=disabled
      - --tls-san=kubernetes
      - --write-kubeconfig=/kube/admin.yaml
    environment: { KUBECONFIG: /kube/admin.yaml }
    volumes: ['kubeconfig:/kube', 'kubernetes:/var/lib/rancher/k3s']
    tmpfs: [/run, /var/run]
    ports: ['127.0.0.1:6443:6443']
    healthcheck:
      test: [CMD, kubectl, get, namespace, default]
      interval: 3s
      retries: 60

  setup:
    image: *k3s
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        sed 's|//127.0.0.1:|//kubernetes:|' /kube/admin.yaml > /kube/services.yaml
        sh /stage.sh
    environment: { KUBECONFIG: /kube/services.yaml }
    volumes: ['kubeconfig:/kube', './deploy/compose/stage.sh:/stage.sh:ro']
    depends_on:
      kubernetes: { condition: service_healthy }

  nats:
    image: nats:2.15.1-alpine
    command: --jetstream

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    environment: { COLLECTOR_OTLP_HTTP_HOST_PORT: '0.0.0.0:4318' }
    ports: ['127.0.0.1:16686:16686']

  prometheus:
    image: prom/prometheus:v3.1.0
    volumes:
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/tenure/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    ports: ['127.0.0.1:9090:9090']

  grafana:
    image: grafana/grafana:11.4.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/tenure.json
    volumes:
      - ./deploy/compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/tenure.yaml:ro
      - ./deploy/helm/tenure/files/dashboard.json:/dashboards/tenure.json:ro
    ports: ['127.0.0.1:3000:3000']

volumes:
  kubeconfig:
  kubernetes:
