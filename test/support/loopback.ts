import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Starts a server on a free loopback port. `drop` ends its connections, and `close` the server too. */
export async function listen(server) {
  const sockets = new Set();
  let accepted = 0;
  server.on("connection", (socket) => {
    accepted++;
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const drop = () => sockets.forEach((socket) => socket.destroy());
  return {
    port: server.address().port,
    sockets,
    accepted: () => accepted,
    drop,
    close: () => (server.close(), drop()),
  };
}

/** A folder for credentials and kubeconfigs. */
export function credentialFolder() {
  const path = mkdtempSync(join(tmpdir(), "kubeloom-test-"));
  let count = 0;
  const write = (name, text) => (writeFileSync(join(path, name), text), join(path, name));
  return {
    path,
    write,
    /** Writes a kubeconfig with one context, and returns its path. */
    kubeconfig: (cluster, user = {}, context = {}) =>
      write(
        `kubeconfig-${++count}`,
        JSON.stringify(
          {
            "current-context": "test",
            clusters: [{ name: "test", cluster }],
            users: [{ name: "test", user }],
            contexts: [{ name: "test", context: { cluster: "test", user: "test", ...context } }],
          },
          undefined,
          2,
        ),
      ),
    remove: () => rmSync(path, { recursive: true, force: true }),
  };
}

export const base64 = (text) => Buffer.from(text).toString("base64");
