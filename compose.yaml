# The four servers, on loopback, where USE_EXTERNAL_STORES=true looks for them:
#   docker compose up -d --wait
# With remrag itself, which needs a key before it listens beyond its container:
#   docker compose run --rm remrag keys create
#   docker compose --profile app up -d --wait
name: remrag

x-checked: &checked
  interval: 5s
  timeout: 5s
  retries: 24

services:
  postgres:
    image: postgres:17.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: remrag
      POSTGRES_PASSWORD: ${REMRAG_SERVER_PASSWORD:-remrag-local}
      POSTGRES_DB: remrag
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, remrag]

  redis:
    image: redis:8.2.2
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --requirepass, "${REMRAG_SERVER_PASSWORD:-remrag-local}"]
    environment:
      REDISCLI_AUTH: ${REMRAG_SERVER_PASSWORD:-remrag-local}
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  qdrant:
    image: qdrant/qdrant:v1.17.1
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${REMRAG_SERVER_PASSWORD:-remrag-local}
      QDRANT__TELEMETRY_DISABLED: "true"
    ports: ["127.0.0.1:6334:6334"]
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      <<: *checked
      # The image has no HTTP client.
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/6334"]

  neo4j:
    image: neo4j:5.26.30-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${REMRAG_SERVER_PASSWORD:-remrag-local}
      NEO4J_dbms_usage__report_enabled: "false"
    ports: ["127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:7474"]

  remrag:
    profiles: [app]
    build: .
    restart: unless-stopped
    environment:
      REMRAG_POSTGRES_URL: postgres://remrag:${REMRAG_SERVER_PASSWORD:-remrag-local}@postgres:5432/remrag?sslmode=disable
      REMRAG_REDIS_URL: redis://:${REMRAG_SERVER_PASSWORD:-remrag-local}@redis:6379/0
      REMRAG_QDRANT_URL: http://:${REMRAG_SERVER_PASSWORD:-remrag-local}@qdrant:6334
      REMRAG_NEO4J_URL: bolt://neo4j:${REMRAG_SERVER_PASSWORD:-remrag-local}@neo4j:7687
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["remrag:/data"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      qdrant: {condition: service_healthy}
      neo4j: {condition: service_healthy}

volumes:
  postgres:
  redis:
  qdrant:
  neo4j:
  remrag:
