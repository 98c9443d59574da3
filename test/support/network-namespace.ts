import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readlinkSync } from "node:fs";
import type { Server } from "node:net";
import { promisify } from "node:util";

export const NFT = "/usr/sbin/nft";
const IP = "/usr/sbin/ip";

/** Why this machine cannot run nft in a network namespace of its own, if it cannot. */
export const noNftables: string | undefined = ![NFT, IP].every(existsSync)
  ? `There is no ${NFT} or no ${IP}. Install nftables and iproute2.`
  : spawnSync("unshare", ["--net", NFT, "list", "tables"]).status === 0
    ? undefined
    : "Making a network namespace and running nft in it needs root.";

/** Holds a namespace, and opens sockets in it. A socket stays there when it is handed to the test. */
const AGENT = `
const net = require("node:net");
process.on("disconnect", () => process.exit()).on("message", ({ listen, connect }) => {
  const fail = (error) => process.send(error.code);
  if (listen) {
    const server = net.createServer().on("error", fail);
    server.listen(listen, () => process.send("ok", server, () => server.close()));
  } else {
    const socket = net.connect({ ...connect, timeout: 20000 }).on("error", fail);
    socket.on("timeout", () => (socket.destroy(), process.send("ETIMEDOUT")));
    socket.on("connect", () => (socket.resetAndDestroy(), process.send("ok")));
  }
});
process.send("ok");`;

/** A new network namespace with only loopback. It ends with the test's process at the latest. */
export async function makeNamespace() {
  const agent = spawn("unshare", ["--net", process.execPath, "-e", AGENT], {
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  await once(agent, "message");
  const path = `/proc/${agent.pid}/ns/net`;
  const id = readlinkSync(path);
  if (id === readlinkSync("/proc/self/ns/net")) throw new Error("This is the machine's namespace");

  const servers: Server[] = [];
  const ask = (request: object) => (agent.send(request), once(agent, "message"));
  const run = async (...command: string[]): Promise<string> =>
    (await promisify(execFile)("nsenter", [`--net=${path}`, ...command])).stdout;
  const ip = (words: string) => run(IP, ...words.split(" "));
  await ip("link set lo up");
  return {
    id,
    path,
    pid: agent.pid,
    ip,
    nft: (command: string) => run(NFT, command),
    async listen(port: number, host: string): Promise<Server> {
      const [answer, server] = await ask({ listen: { port, host } });
      if (answer !== "ok") throw new Error(`Could not listen on ${host} ${port}: ${answer}`);
      servers.push(server);
      return server;
    },
    /** Whether a connection is accepted. Any failure other than a refusal throws. One at a time. */
    async reaches(host: string, port: number, local: object = {}): Promise<boolean> {
      const [answer] = await ask({ connect: { host, port, ...local } });
      if (answer !== "ok" && answer !== "ECONNREFUSED")
        throw new Error(`${host} ${port}: ${answer}`);
      return answer === "ok";
    },
    close(): void {
      for (const server of servers) server.close();
      agent.kill();
    },
  };
}
