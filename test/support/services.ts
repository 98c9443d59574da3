import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { get } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll } from "vitest";

/**
 * Stands in for a cluster's network. An apiserver with these `flags` sends each call to a Service
 * here, with its manifests as they are, and this takes it to the next of some loopback `ports`.
 */
export function serviceNetwork() {
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-net-"));
  const [udsName, config] = [join(folder, "socket"), join(folder, "egress.json")];
  const connection = { proxyProtocol: "HTTPConnect", transport: { uds: { udsName } } };
  writeFileSync(
    config,
    JSON.stringify({
      apiVersion: "apiserver.k8s.io/v1beta1",
      kind: "EgressSelectorConfiguration",
      egressSelections: [{ name: "cluster", connection }],
    }),
  );
  const network = { flags: [`--egress-selector-config-file=${config}`], ports: [], connections: 0 };
  const server = createServer().on("connect", (_request, caller) => {
    const port = network.ports[network.connections++ % network.ports.length];
    caller.on("error", () => {});
    if (!port) return void caller.end("HTTP/1.1 503 No endpoints\r\n\r\n");
    const pod = connect(port, "127.0.0.1", () => {
      caller.write("HTTP/1.1 200 OK\r\n\r\n");
      caller.pipe(pod).pipe(caller);
    });
    pod.on("error", () => caller.destroy());
    caller.on("close", () => pod.destroy());
  });
  beforeAll(() => once(server.listen(udsName), "listening").then(() => {}));
  afterAll(() => (server.close(), rmSync(folder, { recursive: true, force: true })));
  return network;
}

/** Asks a loopback port for its metrics, over a new TLS connection. */
export async function scrape(port, trust, token?, path = "/metrics") {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const request = get({ host: "127.0.0.1", port, path, headers, agent: false, ...trust });
  const [response] = await once(request, "response");
  const serial = response.socket.getPeerCertificate().serialNumber;
  return { status: response.statusCode, body: await text(response), serial };
}
