# The server needs a token before it starts:
#
#     docker compose run --rm tracewell token create --scope admin
#     docker compose up --detach
name: tracewell

services:
  tracewell:
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    # The port is open to this host only, so TLS is not needed. For a fleet, publish "7740:7740",
    # mount a certificate, and set TRACEWELLD_TLS_CERT and TRACEWELLD_TLS_KEY instead.
    ports: ["127.0.0.1:7740:7740"]
    environment:
      TRACEWELLD_ALLOW_PLAINTEXT: "true"
    volumes: ["data:/var/lib/tracewell"]
    restart: unless-stopped
    stop_grace_period: 1m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 524288

volumes:
  data:
