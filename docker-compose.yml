# A whole cluster on one Docker host:
#
#   make .env                      # generates the three passwords
#   docker compose up --build -d
#   docker compose logs setup      # the sign-in link
#   docker compose exec web mrjobs submit wordcount data/texts

x-mrjobs: &mrjobs
  build: .
  init: true
  restart: unless-stopped

x-server-environment: &server-environment
  DATABASE_URL: postgres://mrjobs:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/postgres
  REDIS_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
  MRJOBS_FLOWER_URL: http://flower:5555

x-server: &server
  <<: *mrjobs
  environment: *server-environment
  volumes: ["server:/var/lib/mrjobs"]
  depends_on:
    setup: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
  # /healthz fails unless beat's ticks are reaching the coordinator.
  healthcheck: &healthz
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://web:8000/healthz')"]
    interval: 10s
    start_period: 60s

x-node: &node
  <<: *mrjobs
  environment:
    MRJOBS_JOIN_TOKEN: ${MRJOBS_JOIN_TOKEN:?run make .env}
  depends_on:
    web: { condition: service_healthy }
  # A node that is told to stop finishes its tasks first.
  stop_grace_period: 5m

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mrjobs
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
      POSTGRES_DB: postgres
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -d, "postgres://mrjobs@postgres:5432/postgres"]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    # The password goes in on standard input, to keep it out of process lists.
    command:
      - sh
      - -c
      - |
        exec redis-server --bind 0.0.0.0 --port 6379 --save "" - <<END
        requirepass $$REDISCLI_AUTH
        END
    healthcheck:
      test: [CMD-SHELL, "redis-cli -u redis://redis:6379 ping | grep PONG"]
      interval: 5s

  setup:
    <<: *server
    command: mrjobs service setup --port 8000
    restart: "no"
    environment:
      <<: *server-environment
      MRJOBS_JOIN_TOKEN: ${MRJOBS_JOIN_TOKEN:?run make .env}
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck: { disable: true }

  web:
    <<: *server
    command: mrjobs service web --bind 0.0.0.0 --port 8000
    ports: ["127.0.0.1:8000:8000"]

  coordinator:
    <<: *server
    command: mrjobs service coordinator

  beat:
    <<: *server
    command: mrjobs service beat

  flower:
    <<: *server
    command: mrjobs service flower --bind 0.0.0.0 --port 5555
    healthcheck:
      <<: *healthz
      test: [CMD, python, -c, "import http.client as h; h.HTTPConnection('flower:5555').connect()"]

  node1:
    <<: *node
    command: >-
      mrjobs node --join http://web:8000 --name node1 --slots 2 --root data=/data/node1:rw
      --bind 0.0.0.0 --port 7100 --advertise node1:7100
    volumes: ["node1-home:/var/lib/mrjobs", "node1-data:/data/node1"]
    healthcheck:
      <<: *healthz
      test: [CMD, python, -c, "import http.client as h; h.HTTPConnection('node1:7100').connect()"]

  node2:
    <<: *node
    command: >-
      mrjobs node --join http://web:8000 --name node2 --slots 2 --root data=/data/node2:rw
      --bind 0.0.0.0 --port 7100 --advertise node2:7100
    volumes: ["node2-home:/var/lib/mrjobs", "node2-data:/data/node2"]
    healthcheck:
      <<: *healthz
      test: [CMD, python, -c, "import http.client as h; h.HTTPConnection('node2:7100').connect()"]

  node3:
    <<: *node
    command: >-
      mrjobs node --join http://web:8000 --name node3 --slots 2 --root data=/data/node3:rw
      --bind 0.0.0.0 --port 7100 --advertise node3:7100
    volumes: ["node3-home:/var/lib/mrjobs", "node3-data:/data/node3"]
    healthcheck:
      <<: *healthz
      test: [CMD, python, -c, "import http.client as h; h.HTTPConnection('node3:7100').connect()"]

volumes:
  postgres:
  server:
  node1-home:
  node1-data:
  node2-home:
  node2-data:
  node3-home:
  node3-data:
