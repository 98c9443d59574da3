// The least that a client can do: send over one HTTP/2 session, and parse each answer or line.
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { loadAll } from "js-yaml";
import { pathOf } from "./kinds.ts";

export async function open(kubeconfig) {
  const [{ clusters, users }] = loadAll(readFileSync(kubeconfig, "utf8"));
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  const session = connect(server, { ca: atob(ca), settings: { initialWindowSize: 2 ** 20 } });
  session.once("connect", () => session.setLocalWindowSize(2 ** 30));
  const authorization = `Bearer ${users[0].user.token}`;
  const query =
    "watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
  const send = (method, { metadata }, suffix, type, body) =>
    new Promise((resolve, reject) => {
      const chunks = [];
      const path = `/api/v1/namespaces/${metadata.namespace}/pods${suffix}`;
      session
        .request({ ":method": method, ":path": path, authorization, "content-type": type })
        .on(
          "response",
          ({ ":status": status }) => status < 300 || reject(new Error(`${path}: ${status}`)),
        )
        .on("data", (chunk) => chunks.push(chunk))
        .on("end", () => resolve(JSON.parse(Buffer.concat(chunks))))
        .end(JSON.stringify(body));
    });
  const patched = { metadata: { labels: { patched: "yes" } } };
  return {
    get: (pod) => send("GET", pod, `/${pod.metadata.name}`),
    create: (pod) => send("POST", pod, "", "application/json", pod),
    patch: (pod) =>
      send("PATCH", pod, `/${pod.metadata.name}`, "application/merge-patch+json", patched),
    apply: (pod) =>
      send(
        "PATCH",
        pod,
        `/${pod.metadata.name}?fieldManager=bench&force=true`,
        "application/apply-patch+yaml",
        pod,
      ),
    sync: (resource, onUpdate) =>
      new Promise((resolve) => {
        let [rest, count] = ["", 0];
        session
          .request({
            ":path": `${pathOf(resource)}?${query}`,
            authorization,
          })
          .on("data", (chunk) => {
            // The data sets are ASCII, so a chunk can be decoded alone.
            const lines = (rest + chunk.toString()).split("\n");
            rest = lines.pop();
            for (const line of lines) {
              const { type } = JSON.parse(line);
              if (type === "ADDED") count++;
              else if (type === "MODIFIED") onUpdate();
              else resolve(count);
            }
          });
      }),
  };
}
