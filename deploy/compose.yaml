# Linted, and never run. Secrets go in .env beside this file. docs/deployment.md explains the profiles.
name: hubbub

x-hubbub: &hubbub
  image: hubbub
  pull_policy: build
  build: { context: .., dockerfile: deploy/Dockerfile }
  env_file: [{ path: .env, required: false }]
  volumes: ["./config:/config", "data:/data"]
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    nats: { condition: service_started, required: false }
    postgres: { condition: service_healthy, required: false }

services:
  bot:
    <<: *hubbub
    profiles: [bot]
    ports: ["127.0.0.1:6199:6199"]

  dashboard:
    <<: *hubbub
    profiles: [dashboard]
    command: [run, --dashboard]
    ports: ["127.0.0.1:6199:6199", "127.0.0.1:6180:6180"]

  gateway:
    <<: *hubbub
    profiles: [cluster]
    command: [run, --role, gateway, -c, cluster.toml]
    ports: ["127.0.0.1:6199:6199"]

  worker:
    <<: *hubbub
    profiles: [cluster]
    command: [run, --role, worker, -c, cluster.toml]
    deploy: { replicas: 2 }

  nats:
    image: nats:2.10
    profiles: [nats, cluster]
    command: [--config, /etc/nats/nats.conf, --auth, "${NATS_TOKEN:-}"]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    restart: unless-stopped

  postgres:
    image: pgvector/pgvector:pg18
    profiles: [postgres, cluster]
    environment: { POSTGRES_USER: hubbub, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:-}" }
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, hubbub], interval: 5s, retries: 12 }
    restart: unless-stopped

  neo4j:
    image: neo4j:5
    profiles: [neo4j]
    environment: { NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:-}" }
    volumes: ["neo4j:/data"]
    restart: unless-stopped

volumes: { data: {}, nats: {}, postgres: {}, neo4j: {} }
