# Bundle first, from the top of the checkout:
#   hack/bundle examples/bucket/main.ts examples/bucket/dist/main.mjs
FROM gcr.io/distroless/nodejs24-debian13
COPY dist/main.mjs /main.mjs
# These make Node give up garbage sooner, which can halve its memory. None of them limits the heap.
ENV MALLOC_ARENA_MAX=1
ENTRYPOINT ["/nodejs/bin/node", "--max-semi-space-size=4", "--heap-growing-percent=30", "/main.mjs"]
