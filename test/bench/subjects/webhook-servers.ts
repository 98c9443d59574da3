// Serves on loopback, as `kubeloom` or as the `bare` floor, and answers each message with its CPU time.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { pods } from "kubeloom/kubernetes/core/v1";
import { WebhookServer } from "kubeloom/webhook";
import { Registry } from "prom-client";
import { webhooks } from "../../../examples/crontab/webhooks.js";
import { cpuMs } from "../report.js";

const [which, certDir] = process.argv.slice(2);
const host = "127.0.0.1";

async function kubeloom(): Promise<number> {
  webhooks.default(pods, ({ metadata, spec }) => {
    (metadata.labels ??= {})["example.com/injected"] = "true";
    spec.containers.push({ name: "sidecar", image: "proxy:1" });
  });
  const server = new WebhookServer(webhooks, { host, port: 0, certDir });
  void server.run(new AbortController().signal, { registry: new Registry() });
  return server.listening();
}

/** Allows everything unpatched, and hands objects back unconverted. */
async function bare(): Promise<number> {
  const [cert, key] = ["tls.crt", "tls.key"].map((name) => readFileSync(join(certDir, name)));
  const server = createServer({ cert, key, keepAliveTimeout: 120_000 }, (incoming, outgoing) => {
    const chunks: Buffer[] = [];
    incoming.on("data", (chunk) => chunks.push(chunk));
    incoming.on("end", () => {
      const { apiVersion, kind, request } = JSON.parse(Buffer.concat(chunks).toString());
      const response = request.objects
        ? { uid: request.uid, result: { status: "Success" }, convertedObjects: request.objects }
        : { uid: request.uid, allowed: true };
      outgoing.setHeader("content-type", "application/json");
      outgoing.end(JSON.stringify({ apiVersion, kind, response }));
    });
  });
  await once(server.listen(0, host), "listening");
  return server.address().port;
}

process.on("message", () => process.send(cpuMs())).on("disconnect", () => process.exit());
process.send(await (which === "bare" ? bare() : kubeloom()));
