apiVersion: db.example.com/v1
kind: Database
metadata:
  name: shop
spec:
  image: postgres:17
  storage: 1Gi
  settings:
    max_connections: "50"
  migration:
    image: postgres:17
    command: [psql, --command, CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY)]
