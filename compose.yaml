# Forge and its Postgres. docs/deploying.md says what to put in .env.
name: forge

services:
  forge:
    build: .
    restart: unless-stopped
    env_file: .env
    environment:
      FORGE_DB_URL: postgres://forge:${POSTGRES_PASSWORD:?set it in .env, in letters and digits}@postgres/forge
      FORGE_PASSWORD: ${FORGE_PASSWORD:?set it in .env}
      FORGE_ENCRYPTION_KEY: ${FORGE_ENCRYPTION_KEY:?set it in .env}
      FORGE_PUBLIC_URL: ${FORGE_PUBLIC_URL:-http://localhost:${PORT:-3000}}
      # These hold inside the container, whatever .env says for this machine.
      FORGE_DATA_DIR: /home/forge/data
      FORGE_HOST: "::"
      PORT: 3000
    ports:
      - 127.0.0.1:${PORT:-3000}:3000
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: forge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, in letters and digits}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, forge]
      interval: 2s
      retries: 30

volumes:
  postgres:
