# The proxy on a PostgreSQL bank. Copy env.example to .env, fill it in, then: docker compose up -d --build
name: evenhand

x-evenhand: &evenhand
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # As process 1, a command with no handler for SIGTERM would ignore it.
  init: true
  configs:
    - source: settings
      target: /etc/evenhand/evenhand.toml
  logging:
    driver: local # The default driver never rotates.

x-environment: &environment
  EVENHAND_CONFIG: /etc/evenhand/evenhand.toml
  EVENHAND_BANK: postgresql://evenhand@postgres/evenhand
  # Outside the URL, a password needs no escaping.
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set it in deploy/.env}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: evenhand
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: while it makes the database, a server that is about to stop answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, evenhand]
      interval: 5s
      retries: 20

  seed:
    <<: *evenhand
    build: &proxy { context: .., target: proxy }
    command: [bank, import, --starter, --if-empty]
    environment: *environment
    depends_on:
      postgres: { condition: service_healthy }

  proxy:
    <<: *evenhand
    build: *proxy
    command: [serve]
    restart: unless-stopped
    environment:
      <<: *environment
      EVENHAND_UPSTREAM: ${EVENHAND_UPSTREAM:?Set it in deploy/.env}
      EVENHAND_UPSTREAM_KEY: ${EVENHAND_UPSTREAM_KEY:-}
      EVENHAND_TOKEN: ${EVENHAND_TOKEN:?Set it in deploy/.env}
    ports: ["127.0.0.1:8787:8787"]
    stop_grace_period: 630s # See evenhand.toml.
    depends_on:
      seed: { condition: service_completed_successfully }

  # It pays for calls to the target, so it starts only when asked: docker compose --profile refresh up -d
  refresh:
    <<: *evenhand
    profiles: [refresh]
    build: { context: .., target: trainer }
    command:
      - refresh
      - --target=${TARGET:-${EVENHAND_UPSTREAM}}
      - --model=${TARGET_MODEL:-}
      - --budget=10000
      - --every=24h
      - --html=/data/drift.html
    restart: unless-stopped
    environment:
      <<: *environment
      EVENHAND_TARGET_KEY: ${EVENHAND_TARGET_KEY:-}
    volumes: [refresh:/data]
    depends_on:
      seed: { condition: service_completed_successfully }

configs:
  settings:
    file: evenhand.toml

volumes:
  postgres:
  refresh:
