# Three nodes on one machine, with TLS and a login. docs/guides/deploying.md has the steps.

x-node: &node
  image: tesela
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    TESELA_SEEDS: n1:27017,n2:27017,n3:27017
    TESELA_CLUSTER_KEY_FILE: /run/secrets/cluster-key
    TESELA_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
    TESELA_TLS: "true"
    TESELA_TLS_NAME: localhost
    TESELA_METRICS_HOST: 0.0.0.0
    TESELA_METRICS_PORT: "9216"
  secrets: [cluster-key, admin-password]
  ulimits:
    nofile: 131072
  healthcheck:
    # The image has no HTTP client but its shell.
    test:
      - CMD
      - bash
      - -c
      - exec 3<>/dev/tcp/127.0.0.1/9216 && printf 'GET /ready HTTP/1.0\r\n\r\n' >&3 && head -1 <&3 | grep -q ' 200 '
    interval: 5s
    start_period: 60s

services:
  n1:
    <<: *node
    ports: ["127.0.0.1:27017:27017"]
    volumes: ["n1:/var/lib/tesela"]
  n2:
    <<: *node
    ports: ["127.0.0.1:27018:27017"]
    volumes: ["n2:/var/lib/tesela"]
  n3:
    <<: *node
    ports: ["127.0.0.1:27019:27017"]
    volumes: ["n3:/var/lib/tesela"]

volumes:
  n1:
  n2:
  n3:

secrets:
  cluster-key:
    file: secrets/cluster-key
  admin-password:
    file: secrets/admin-password
