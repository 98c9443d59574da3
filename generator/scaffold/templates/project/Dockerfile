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
ENTRYPOINT ["/nodejs/bin/node", "/main.mjs"]
