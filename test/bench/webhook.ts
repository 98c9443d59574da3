import { fork } from "node:child_process";
import { on } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { bundle } from "../support/bundle.js";
import { median, printIfMain, type Row } from "./report.js";
import { dataMaker } from "./support/data.js";

const ROUNDS = 15;
const IN_FLIGHT = 16;
const CRONTABS = "crontabs.stable.example.com";

const cronTab = (name: string) => ({
  apiVersion: "stable.example.com/v1",
  kind: "CronTab",
  metadata: {
    name,
    namespace: "default",
    uid: crypto.randomUUID(),
    creationTimestamp: "2030-01-01T00:00:00Z",
    generation: 1,
    labels: { "app.kubernetes.io/name": name },
    managedFields: [
      {
        manager: "kubectl",
        operation: "Apply",
        apiVersion: "stable.example.com/v1",
        time: "2030-01-01T00:00:00Z",
        fieldsType: "FieldsV1",
        fieldsV1: {
          "f:metadata": { "f:labels": { "f:app.kubernetes.io/name": {} } },
          "f:spec": { "f:cronSpec": {} },
        },
      },
    ],
  },
  spec: { cronSpec: "*/15 9-17 * * MON-FRI", replicas: 1 },
});

function admission(object, plural: string) {
  const [version, group = ""] = object.apiVersion.split("/").reverse();
  const [kind, resource] = [
    { group, version, kind: object.kind },
    { group, version, resource: plural },
  ];
  const request = {
    uid: crypto.randomUUID(),
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    name: object.metadata.name,
    namespace: "default",
    operation: "CREATE",
    userInfo: { username: "admin", groups: ["system:masters", "system:authenticated"] },
    object,
    oldObject: null,
    dryRun: false,
    options: { kind: "CreateOptions", apiVersion: "meta.k8s.io/v1" },
  };
  return { apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request };
}

function workloads() {
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    ...dataMaker(Number(process.env.BENCH_SEED ?? 1)).pods(1)[0],
  };
  const env = Array.from({ length: 5000 }, (_, n) => ({
    name: `SETTING_${n}`,
    value: `value of ${n}`,
  }));
  const largePod = {
    ...pod,
    spec: { ...pod.spec, containers: [{ ...pod.spec.containers[0], env }] },
  };
  const objects = Array.from({ length: 500 }, (_, n) => cronTab(`report-${n}`));
  const list = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "ConversionReview",
    request: { uid: crypto.randomUUID(), desiredAPIVersion: "stable.example.com/v2", objects },
  };
  const small = admission(objects[0], "crontabs");
  return [
    { work: "validate a CronTab", hook: `validate.v1.${CRONTABS}`, review: small, count: 4000 },
    { work: "default a CronTab", hook: `default.v1.${CRONTABS}`, review: small, count: 4000 },
    {
      work: "add a sidecar to a pod",
      hook: "default.v1.pods",
      review: admission(pod, "pods"),
      count: 4000,
    },
    {
      work: "add a sidecar to a huge pod",
      hook: "default.v1.pods",
      review: admission(largePod, "pods"),
      count: 96,
    },
    { work: "convert 500 CronTabs", hook: `convert.${CRONTABS}`, review: list, count: 64 },
  ];
}

async function startServer(program: string, which: string, certDir: string) {
  const child = fork(program, [which, certDir], {
    execArgv: process.env.BENCH_NODE_FLAGS?.split(" ") ?? [],
  });
  const messages = on(child, "message", { close: ["exit"] });
  const receive = async (): Promise<number> => (await messages.next()).value[0];
  return {
    port: await receive(),
    cpuMs: () => (child.send("cpu"), receive()),
    [Symbol.dispose]: () => child.disconnect(),
  };
}

/** Sends a request again and again on one connection. It writes bytes, since `node:https` would be slower than the servers. */
function repeat(port: number, ca: string, request: Buffer, times: number): Promise<number[]> {
  return new Promise((resolve, reject) => {
    const latencies: number[] = [];
    let [sentAt, awaited] = [0, 0];
    const send = () => ((sentAt = performance.now()), socket.write(request));
    const socket = connect({ host: "127.0.0.1", port, ca }, send).setNoDelay();
    socket.on("error", reject).on("close", () => reject(new Error("The server hung up")));
    socket.on("data", (chunk: Buffer) => {
      if (awaited === 0) {
        const head = chunk.toString("latin1", 0, 600);
        if (!/"allowed":true|"Success"/.test(head)) socket.destroy(new Error(`Refused: ${head}`));
        awaited = head.indexOf("\r\n\r\n") + 4 + Number(/content-length: (\d+)/i.exec(head)?.[1]);
      }
      if ((awaited -= chunk.length) > 0) return;
      if (latencies.push(performance.now() - sentAt) < times) return void send();
      resolve(latencies);
      socket.end();
    });
  });
}

/** A `WebhookServer` with metrics on, against a bare `node:https` server that parses the body and answers. */
export default async function benchmark(): Promise<Row[]> {
  const { path, folder, remove } = await bundle("test/bench/subjects/webhook-servers.ts");
  try {
    const ca = await createCertificateAuthority();
    const { cert, key } = await ca.issueServer();
    writeFileSync(join(folder, "tls.crt"), cert);
    writeFileSync(join(folder, "tls.key"), key);
    using ours = await startServer(path, "kubeloom", folder);
    using bare = await startServer(path, "bare", folder);

    const rows: Row[] = [];
    for (const { work, hook, review, count } of workloads()) {
      const body = JSON.stringify(review);
      const size = Buffer.byteLength(body);
      const request = Buffer.from(
        `POST /${hook}?timeout=10s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${size}\r\n\r\n${body}`,
      );
      const measure = async (server: typeof ours) => {
        const [cpu, start] = [await server.cpuMs(), performance.now()];
        const clients = Array.from({ length: IN_FLIGHT }, () =>
          repeat(server.port, ca.cert, request, count / IN_FLIGHT),
        );
        const latencies = (await Promise.all(clients)).flat().sort((a, b) => a - b);
        return {
          rate: (count * 1000) / (performance.now() - start),
          cpuRate: (count * 1000) / ((await server.cpuMs()) - cpu),
          p99: latencies[Math.floor(count * 0.99)],
        };
      };
      // They take turns, so that drift hits both alike. The first round warms them up.
      const rounds = [];
      for (let round = 0; round <= ROUNDS; round++)
        rounds.push([await measure(ours), await measure(bare)]);
      for (const [figure, unit, target] of [
        ["rate", "reviews/s", { atLeast: 0.7 }],
        ["cpuRate", "reviews/CPU s", { atLeast: 0.7 }],
        ["p99", "ms at p99", undefined],
      ] as const) {
        const middle = (side: number) => median(rounds.slice(1).map((both) => both[side][figure]));
        const against = { name: "bare node:https", value: middle(1) };
        rows.push({
          work: `${work}, ${(size / 1000).toPrecision(3)} kB`,
          unit,
          ours: middle(0),
          against,
          target,
        });
      }
    }
    return rows;
  } finally {
    await remove();
  }
}

await printIfMain(import.meta.filename, benchmark);
