# A fleet on one machine. See docs/fleet.md.
#   export REDIS_PASSWORD=$(openssl rand -hex 24) FLOWER_PASSWORD=$(openssl rand -hex 12)
#   docker compose up --build --detach --scale worker=4
#   docker compose run --rm orchestrator census --registry servers.json
# BASE_IMAGE (Debian with Node.js) and REDIS_IMAGE replace the base images.
# WORKER_CONCURRENCY sets the processes of each worker.
# Podman 4.3 takes no seccomp profile from Compose: override the workers' `security_opt` with
# `[no-new-privileges, unmask=ALL]`, and name the profile in containers.conf.
# There `compose run` also exits with 0 for a refusal.
name: probeid

x-probeid: &probeid
  image: probeid:local
  pull_policy: never
  init: true
  user: "10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  networks: [broker, outside]
  environment: &environment
    PROBEID_BROKER: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis:6379/0
  depends_on:
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *probeid
  restart: unless-stopped
  stop_grace_period: 30s
  pids_limit: 4096
  volumes: [/var/cache/probeid] # Each worker installs into a volume of its own.
  # bubblewrap must make namespaces, and mount a /proc of its own in them.
  security_opt:
    - no-new-privileges
    - seccomp=./workers/seccomp.json
    - apparmor=unconfined
    - systempaths=unconfined

services:
  redis:
    image: ${REDIS_IMAGE:-redis:7-bookworm}
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?}", --appendonly, "yes", --dir, /data]
    restart: unless-stopped
    user: redis
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    networks: [broker]
    volumes: ["redis:/data"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s
      retries: 20

  worker:
    <<: *worker
    build:
      context: .
      dockerfile: workers/Dockerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-node:22-bookworm-slim}
    command: [worker, --concurrency, "${WORKER_CONCURRENCY:-2}"]

  # The only workers that record servers, and so the only ones that see whole banks.
  admitter:
    <<: *worker
    command: [worker, --admit, --concurrency, "${WORKER_CONCURRENCY:-2}"]

  orchestrator:
    <<: *probeid
    profiles: [run]
    command: [--help]
    working_dir: /input
    volumes:
      - ${PROBEID_INPUT:-.}:/input:ro
      - home:/var/lib/probeid/home
      - store:/var/lib/probeid/store

  flower:
    <<: *probeid
    restart: unless-stopped
    entrypoint: [celery, --app, probeid_workers.fleet.monitor, flower]
    command: [--port=5555]
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    environment:
      <<: *environment
      FLOWER_BASIC_AUTH: admin:${FLOWER_PASSWORD:?set it to letters and digits}

networks:
  broker: {internal: true}
  outside: {} # For installs and registries. Servers under test get no network at all.

volumes:
  redis:
  home:
  store:
