# Bundle first, from the top of the checkout:
#   hack/bundle examples/reports/main.ts examples/reports/dist/main.mjs
FROM gcr.io/distroless/nodejs24-debian13
COPY dist/main.mjs /main.mjs
ENTRYPOINT ["/nodejs/bin/node", "/main.mjs"]
