# Weir, PostgreSQL and Redis on one machine, against your own Kafka:
#   docker compose --env-file weir.env up --build
name: weir

x-role: &role
  image: weir
  pull_policy: never
  env_file: weir.env
  environment:
    WEIR_POSTGRES_URL: postgres://weir:${POSTGRES_PASSWORD:?}@postgres/weir
    WEIR_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis
    WEIR_STORAGE: /var/lib/weir/storage
  volumes: [storage:/var/lib/weir/storage]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    start_period: 60s

services:
  gateway:
    <<: *role
    build: { context: ../.., dockerfile: infra/deploy/Dockerfile }
    command: [gateway]
    # Put TLS in front of it, or set WEIR_TLS_*, before you open it to other machines.
    ports: ["127.0.0.1:8080:8080"]
  matcher:
    <<: *role
    command: [matcher]
    deploy: { replicas: 2 }
  tag-loader:
    <<: *role
    command: [tag-loader]
  archiver:
    <<: *role
    command: [archiver]

  postgres:
    image: postgres:17
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=1GB]
    environment:
      POSTGRES_USER: weir
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, weir]
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?}", --maxmemory-policy, noeviction]
    restart: unless-stopped

volumes:
  storage:
  postgres:
