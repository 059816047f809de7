# Postgres, the api on http://127.0.0.1:18080 with the console on port 18090, and two workers.
#
#   echo POSTRIDER_CALLBACK_ALLOWED_HOST=hooks.example.com >>.env
#   docker compose up --build --wait
#   docker compose exec postgres cat /secrets/token            # the bearer token
#   docker compose exec postgres cat /secrets/console-token    # the operator's
#   docker compose up --wait --scale worker=4
#
# Other settings go in .env too; see docs/operations.md.
name: postrider

x-postrider: &postrider
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # A skill's default timeout, and 15 s for a worker's last writes. One with no such run stops at once.
  stop_grace_period: 1h15s
  healthcheck:
    test: [CMD, postrider, probe, "http://127.0.0.1:18090/ready"]
    interval: 5s
    timeout: 5s
    start_period: 60s
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - secrets:/secrets:ro
  env_file:
    - path: .env
      required: false
  environment:
    POSTRIDER_BIND: 0.0.0.0:18080
    POSTRIDER_ADMIN_BIND: 0.0.0.0:18090
    POSTRIDER_PUBLIC_BASE_URL: ${POSTRIDER_PUBLIC_BASE_URL:-http://127.0.0.1:18080}
    POSTRIDER_POSTGRES_URL_FILE: /secrets/postgres-url
    POSTRIDER_NATIVE_BEARER_TOKEN_FILE: /secrets/token
    POSTRIDER_CONSOLE_TOKEN_FILE: /secrets/console-token
    POSTRIDER_NATIVE_PRINCIPAL: operator
    POSTRIDER_NATIVE_PRINCIPAL_SCOPE: action:read,action:write
    POSTRIDER_CALLBACK_SIGNING_SEED_FILE: /secrets/signing-seed
    POSTRIDER_A2A_PUSH_ENCRYPTION_KEY_FILE: /secrets/encryption-key
    # Taken from your shell or .env. Without it, no destination is allowed.
    POSTRIDER_CALLBACK_ALLOWED_HOST:

services:
  # Makes each secret that the volume lacks, readable by the image's user alone.
  secrets:
    image: postgres:17
    network_mode: none
    volumes:
      - secrets:/secrets
    working_dir: /secrets
    entrypoint:
      - sh
      - -euc
      - |
        umask 077
        for name in postgres-password token console-token signing-seed encryption-key; do
          [ -s "$$name" ] || od -An -v -tx1 -N32 /dev/urandom | tr -d ' \n' >"$$name"
        done
        echo "postgres://postrider:$$(cat postgres-password)@postgres/postrider?sslmode=disable" >postgres-url
        chown 65532:65532 ./*

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=400, -c, shared_buffers=256MB, -c, max_wal_size=2GB]
    restart: unless-stopped
    shm_size: 256mb
    depends_on:
      secrets:
        condition: service_completed_successfully
    environment:
      POSTGRES_USER: postrider
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that the image runs during set-up has only a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postrider]
      interval: 2s
      retries: 60

  api:
    <<: *postrider
    command: [api]
    ports:
      - 127.0.0.1:18080:18080
      - 127.0.0.1:18090:18090

  # It publishes no port and has no fixed name, so any number may run.
  worker:
    <<: *postrider
    command: [worker]
    deploy:
      replicas: 2

volumes:
  postgres:
  secrets:
