# docker compose up --build --scale worker=4
#
# The API is published on loopback. To publish it elsewhere set MODELSIEVE_PUBLISHED_HOST, and
# MODELSIEVE_API_KEYS with it, or the API will not start. Other settings go in .env.
name: modelsieve

x-modelsieve: &modelsieve
  build: .
  env_file:
    - path: .env
      required: false
  volumes:
    - data:/data
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *modelsieve
    environment:
      MODELSIEVE_REDIS_URL: redis://redis:6379/0
      MODELSIEVE_API_KEYS: ${MODELSIEVE_API_KEYS:-}
      MODELSIEVE_PUBLISHED_HOST: ${MODELSIEVE_PUBLISHED_HOST:-127.0.0.1}
    ports:
      - ${MODELSIEVE_PUBLISHED_HOST:-127.0.0.1}:${MODELSIEVE_PUBLISHED_PORT:-8000}:8000
    networks: [default, store]

  worker:
    <<: *modelsieve
    command: [modelsieve, worker]
    environment:
      MODELSIEVE_REDIS_URL: redis://redis:6379/0
      MODELSIEVE_WORKERS: ${MODELSIEVE_WORKERS:-2}
    healthcheck:
      disable: true
    networks: [default, store]

  redis:
    image: redis:7.4
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 60
    restart: unless-stopped
    networks: [store]

networks:
  store:
    internal: true

volumes:
  data:
  redis:
