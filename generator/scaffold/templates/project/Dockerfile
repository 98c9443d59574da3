FROM node:24 AS build
WORKDIR /app
COPY package.json package-lock.json ./
COPY vendor* vendor/
RUN npm ci
COPY . .
RUN npm run build

FROM gcr.io/distroless/nodejs24-debian13:nonroot
COPY --from=build /app/dist/main.mjs /main.mjs
USER 65532:65532
# These make Node give up garbage sooner, which can halve its memory. None of them limits the heap.
ENV MALLOC_ARENA_MAX=1
ENTRYPOINT ["/nodejs/bin/node", "--max-semi-space-size=4", "--heap-growing-percent=30", "/main.mjs"]
