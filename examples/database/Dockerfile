# Bundle first, from the top of the checkout:
#   hack/bundle examples/database/main.ts examples/database/dist/main.mjs
FROM gcr.io/distroless/nodejs24-debian13
COPY dist/main.mjs /main.mjs
ENTRYPOINT ["/nodejs/bin/node", "/main.mjs"]
