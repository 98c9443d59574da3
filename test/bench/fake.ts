import type { Connection } from "kubeloom";
import { Clientset } from "kubeloom/kubernetes";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer, startControlPlane } from "kubeloom/testing";
import { schemas } from "../../generated/examples/fake.js";
import * as examples from "../../generated/examples/index.js";
import { schemasOf } from "../conformance/servers.js";
import { median, printIfMain, type Row } from "./report.js";

const STARTS = 200;
const SEEDS = 10;
const ROUND_MS = 2000;
const IN_FLIGHT = 32;

const RULED = "test/bench/support/routes.yaml";
const ruled = schemasOf(RULED);

const newServer = (objects = []): FakeServer =>
  new FakeServer({ schemas: [kubernetesSchemas, schemas, ruled], objects });

async function startUpMs(): Promise<number> {
  const start = performance.now();
  const server = newServer(
    Array.from({ length: SEEDS }, (_, index) => ({
      apiVersion: "firewalld.fedoraproject.org/v1",
      kind: "PortRule",
      metadata: { name: `port-${index}` },
      spec: { port: 1000 + index },
    })),
  );
  const connection = server.connect();
  const factory = new examples.SharedInformerFactory(connection);
  const { lister } = factory.firewalld.v1.ports();
  const stop = new AbortController();
  const running = factory.start(stop.signal);
  await factory.waitForCacheSync();
  const elapsed = performance.now() - start;
  if (lister.list().length !== SEEDS) throw new Error("The informer missed seeds");
  stop.abort();
  await running;
  return elapsed;
}

/** Creates, patches, applies and deletes objects whose names begin with `prefix`. */
async function writesPerSecond(
  client,
  content: (n: number) => object,
  prefix: string,
): Promise<number> {
  let next = 0;
  const start = performance.now();
  const work = async (): Promise<void> => {
    while (performance.now() - start < ROUND_MS) {
      const metadata = { name: `${prefix}-${next++}` };
      await client.create({ metadata, ...content(1) });
      await client.patch(metadata.name, content(2));
      await client.apply({ metadata, ...content(3) }, { fieldManager: "bench", force: true });
      await client.delete(metadata.name);
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
  return (next * 4 * 1000) / (performance.now() - start);
}

const workloads = {
  "custom resources": {
    clientOn: (connection: Connection) =>
      new examples.Clientset(connection).firewalldV1.ports("default"),
    content: (port: number) => ({ spec: { name: "web", port } }),
  },
  "custom resources with CEL rules": {
    clientOn: (connection: Connection) => connection.client(ruled.resources[0].resource, "default"),
    content: (n: number) => ({
      spec: {
        className: "public",
        backends: ["a", "b", "c"].map((name) => ({
          name,
          url: `https://${name}.example/v1`,
          weight: n,
        })),
      },
    }),
  },
  ConfigMaps: {
    clientOn: (connection: Connection) => new Clientset(connection).coreV1.configMaps("default"),
    content: (n: number) => ({ data: { fixed: "value", changing: String(n) } }),
  },
};

/** How soon a new fake is ready, and its writes beside those of a real apiserver. */
export default async function benchmark(): Promise<Row[]> {
  const starts: number[] = [];
  while (starts.length < STARTS) starts.push(await startUpMs());
  const work = `New fake with the built-ins, ${SEEDS} seeds and a synced informer`;
  const rows: Row[] = [
    { work, unit: "ms", ours: median(starts), target: { atMost: 5 } },
    { work: "The same, the first time in a process", unit: "ms", ours: starts[0] },
  ];

  await using plane = await startControlPlane({ crds: ["apis", RULED] });
  for (const [name, { clientOn, content }] of Object.entries(workloads)) {
    const rate = async (connection: Connection): Promise<number> => {
      const rates: number[] = [];
      for (const round of ["a", "b", "c"])
        rates.push(await writesPerSecond(clientOn(connection), content, round));
      return median(rates);
    };
    rows.push({
      work: `Writes of ${name} to the fake, ${IN_FLIGHT} in flight`,
      unit: "/s",
      ours: await rate(newServer().connect()),
      against: { name: "kube-apiserver", value: await rate(plane.connection) },
      target: { atLeast: 10 },
    });
  }
  return rows;
}

await printIfMain(import.meta.filename, benchmark);
