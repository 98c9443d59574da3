# Bundle first, from the top of the checkout:
#   hack/bundle examples/port-rule/main.ts examples/port-rule/dist/main.mjs
# Debian 12 has nftables 1.0.6, which the tests have been run with.
FROM node:24-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends nftables && rm -rf /var/lib/apt/lists/*
COPY dist/main.mjs /main.mjs
# These make Node give up garbage sooner, which can halve its memory. None of them limits the heap.
ENV MALLOC_ARENA_MAX=1
ENTRYPOINT ["/usr/local/bin/node", "--max-semi-space-size=4", "--heap-growing-percent=30", "/main.mjs"]
