# docker compose up                  the API on 127.0.0.1:8000, a CPU worker and Redis
# docker compose --profile gpu up    a GPU worker too

x-equipoint: &equipoint
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    redis:
      condition: service_healthy

x-redis-url: &redis-url
  REDIS_URL: redis://redis:6379/0

services:
  api:
    <<: *equipoint
    # Inside its container it must listen on every address. Keys still apply when they are set.
    command: [serve, --host, 0.0.0.0, --workers, "0", --no-auth]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *redis-url
      # With keys any host name is served; without, only loopback names and `api`.
      EQUIPOINT_HOSTS: ${EQUIPOINT_HOSTS:-api${EQUIPOINT_API_KEYS:+,*}${EQUIPOINT_READ_KEYS:+,*}}
      EQUIPOINT_API_KEYS: ${EQUIPOINT_API_KEYS:-}
      EQUIPOINT_READ_KEYS: ${EQUIPOINT_READ_KEYS:-}
      EQUIPOINT_STORE_BYTES: ${EQUIPOINT_STORE_BYTES:-}
      EQUIPOINT_MAX_WORK: ${EQUIPOINT_MAX_WORK:-}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
      interval: 10s

  worker:
    <<: *equipoint
    command: [worker]
    environment: *redis-url

  gpu-worker:
    <<: *equipoint
    profiles: [gpu]
    build:
      context: .
      args:
        EXTRA: gpu
    command: [worker, --no-short-worker]
    environment:
      <<: *redis-url
      EQUIPOINT_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["samples:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

volumes:
  samples:
