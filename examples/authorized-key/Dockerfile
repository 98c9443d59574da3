# Bundle first, from the top of the checkout:
#   hack/bundle examples/authorized-key/main.ts examples/authorized-key/dist/main.mjs
FROM gcr.io/distroless/nodejs24-debian13
COPY dist/main.mjs /main.mjs
ENTRYPOINT ["/nodejs/bin/node", "/main.mjs"]
