import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect as dial, createServer, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { loadManifests } from "kubeloom/manifests";
import type { ControlPlane } from "kubeloom/testing";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { shippedSettings } from "./node-settings.js";

/** One process of the reports example. */
export interface Replica {
  readonly port: number;
  /** All that it has logged, across restarts. */
  log: string;
  /** Starts it, again if need be, and waits until it serves. */
  start(): Promise<void>;
  /** Ends it, and gives its exit code. */
  kill(signal?: NodeJS.Signals): Promise<number | null>;
  /** Its peak RSS in megabytes, on Linux. */
  peakMegabytes(): number;
}

/** Installs the example's account and roles, but not the APIService that the plane has made. Gives a kubeconfig. */
export async function installReports(plane: ControlPlane): Promise<string> {
  const files = ["deployment", "api-service"].map(
    (name) => `examples/reports/manifests/${name}.yaml`,
  );
  const objects = await loadManifests(...files);
  await plane.apply(...objects.filter(({ kind }) => kind !== "APIService"));
  return plane.kubeconfigFor({ serviceAccount: "reports", namespace: "reports" });
}

/** A replica that has yet to be started. With no `database` it keeps reports in memory. */
export async function replicaOf(
  plane: ControlPlane,
  { program, kubeconfig, database }: { program: string; kubeconfig: string; database?: string },
  port?: number,
): Promise<Replica> {
  const { host, certDir } = plane.apiEndpoint;
  port ??= await freePort();
  const args = [
    `--kubeconfig=${kubeconfig}`,
    `--cert-dir=${certDir}`,
    `--host=${host}`,
    `--port=${port}`,
    ...(database ? [] : ["--memory"]),
  ];
  const { flags, env } = shippedSettings("examples/reports/Dockerfile");
  let child: ReturnType<typeof spawn> | undefined;
  let closed: Promise<unknown[]> = Promise.resolve([]);
  const replica: Replica = {
    port,
    log: "",
    start: () =>
      new Promise((resolve, reject) => {
        child = spawn(process.execPath, [...flags, program, ...args], {
          env: { ...env, DATABASE_URL: database },
          stdio: ["ignore", "ignore", "pipe"],
        });
        closed = once(child, "close").finally(() => reject(new Error(replica.log)));
        child.stderr.setEncoding("utf8").on("data", (text: string) => {
          replica.log += text;
          if (text.includes("Serving APIs")) resolve();
        });
      }),
    async kill(signal = "SIGKILL") {
      child?.kill(signal);
      return (await closed)[0] as number | null;
    },
    peakMegabytes: () =>
      Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]) / 1024,
  };
  return replica;
}

/** Stands in for the Service: each connection to the plane's endpoint goes to the next replica. */
export async function balance(plane: ControlPlane, replicas: Replica[]): Promise<() => void> {
  const { host, port } = plane.apiEndpoint;
  const sockets = new Set<Socket>();
  let count = 0;
  const server = createServer((socket) => {
    sockets.add(socket);
    const replica = dial(replicas[count++ % replicas.length].port, host);
    pipeline(socket, replica, socket, () => sockets.delete(socket));
  });
  await once(server.listen(port, host), "listening");
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}
