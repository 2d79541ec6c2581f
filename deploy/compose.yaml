# Two servers on one PostgreSQL, behind a caching nginx. See docs/deploying.md.

x-server: &server
  build: ..
  environment:
    CHUNKSERVE_STORE: postgresql://chunkserve@postgres/chunkserve
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    CHUNKSERVE_LOG_FORMAT: json
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 15s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: chunkserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which stays closed until the first start has made the database.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, chunkserve]
      interval: 2s
      retries: 30
    restart: unless-stopped

  server1: *server
  server2: *server

  nginx:
    image: nginx:stable
    ports:
      # Tokens travel in the clear, so add TLS before you open this to others.
      - 127.0.0.1:8080:8080
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - meshes:/var/cache/nginx
    depends_on:
      - server1
      - server2
    restart: unless-stopped

volumes:
  postgres:
  meshes:
