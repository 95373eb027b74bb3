name: Redis transactions
system: transaction.json
settings: {port: "{{port.redis}}"}
services:
  redis:
    start: [redis-server, --port, "{{port}}", --bind, 127.0.0.1, --dir, "{{workdir}}"]
    ready: {run: [redis-cli, -p, "{{port}}", ping], expect: PONG}
