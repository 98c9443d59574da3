apiVersion: gateway.example.com/v1
kind: Mapping
metadata:
  name: shop
spec:
  prefix: /shop/
  rewrite: /
  selector: { app: shop }
  port: 8080
