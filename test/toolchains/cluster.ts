// What the smoke test talks to, all on loopback.
import { createSecureServer } from "node:http2";
import { createServer } from "node:https";
import { join } from "node:path";
import { Clientset } from "kubeloom/kubernetes";
import { startControlPlane } from "kubeloom/testing";
import { WebSocketServer } from "ws";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { listen } from "../support/loopback.js";

// The stand-in kubelet speaks WebSocket only, so the apiserver must pass that through.
const apiServerFlags = [
  "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
  "--kubelet-preferred-address-types=InternalIP",
];

/** A kubelet on which every command prints its own words. */
function kubelet(identity) {
  const server = createServer(identity);
  const sockets = new WebSocketServer({ server, handleProtocols: (offered) => [...offered][0] });
  sockets.on("connection", (socket, { url }) => {
    const words = new URL(url, "https://kubelet").searchParams.getAll("command");
    socket.on("error", () => {});
    socket.send(Buffer.from(`\x01${words.join(" ")}`));
    socket.send(Buffer.from(`\x03${JSON.stringify({ status: "Success" })}`));
    socket.close();
  });
  return listen(server);
}

/** Starts a real apiserver with one pod. `env` tells the smoke test where everything is. */
export async function startCluster() {
  const crds = [join(import.meta.dirname, "fixtures/crds")];
  const plane = await startControlPlane({ crds, apiServerFlags });
  const node = await kubelet(await plane.ca.issueServer());
  const { coreV1 } = new Clientset(plane.connection);
  await coreV1.nodes().create({
    metadata: { name: "node" },
    status: {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: node.port } },
    },
  });
  await coreV1.pods("default").create({
    metadata: { name: "web" },
    spec: { nodeName: "node", containers: [{ name: "app", image: "app" }] },
  });

  // Each answers anything, so only the client can fail a request.
  const answer = (_request, response) => response.end("{}");
  const stranger = await createCertificateAuthority("stranger");
  const address = await plane.ca.issueServer(["127.0.0.1"]);
  const standIns = {
    http1: createServer(address, answer),
    right: createSecureServer(address, answer),
    wrongName: createSecureServer(await plane.ca.issueServer(["localhost", "127.0.0.2"]), answer),
    wrongAuthority: createSecureServer(await stranger.issueServer(), answer),
  };
  let unencrypted = 0;
  const servers = [node];
  const urls = {};
  for (const [name, standIn] of Object.entries(standIns)) {
    standIn.on("tlsClientError", ({ code }) => code === "ERR_SSL_HTTP_REQUEST" && unencrypted++);
    const server = await listen(standIn);
    servers.push(server);
    urls[name] = `https://127.0.0.1:${server.port}`;
  }

  const kubeconfig = await plane.kubeconfigFor({ user: "smoke", groups: ["system:masters"] });
  return {
    env: {
      SMOKE: JSON.stringify({ kubeconfig, ca: plane.ca.cert, ...urls }),
      KUBECONFIG: kubeconfig,
    },
    /** How many requests came in plain text to a port that expects TLS. */
    unencrypted: () => unencrypted,
    async stop() {
      for (const server of servers) server.close();
      await plane.stop();
    },
  };
}
