// Only reads a streaming list and its events over HTTP/2, and parses each line.
import { readFileSync } from "node:fs";
import { connect } from "node:http2";
import { loadAll } from "js-yaml";
import { pathOf } from "./kinds.ts";

export async function open(kubeconfig) {
  const [{ clusters, users }] = loadAll(readFileSync(kubeconfig, "utf8"));
  const { server, "certificate-authority-data": ca } = clusters[0].cluster;
  const session = connect(server, { ca: atob(ca), settings: { initialWindowSize: 2 ** 20 } });
  session.once("connect", () => session.setLocalWindowSize(2 ** 30));
  const query =
    "watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
  return {
    sync: (resource, onUpdate) =>
      new Promise((resolve) => {
        let [rest, count] = ["", 0];
        session
          .request({
            ":path": `${pathOf(resource)}?${query}`,
            authorization: `Bearer ${users[0].user.token}`,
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
