// Runs the controller on a temporary file while keys come and go: on the fake, or on the cluster
// that --kubeconfig or --context names.
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs } from "node:util";
import { connect, type Connection, isApiError } from "kubeloom";
import { FakeClientset } from "../../generated/examples/fake.js";
import { Clientset, SharedInformerFactory } from "../../generated/examples/index.js";
import { Controller } from "./controller.js";
import { sampleKey } from "./samples.js";

const OWN_LINES = "# Lines with no mark are yours, and stay as they are.\n";
const STEP_TIMEOUT_MS = 30_000;

/** Prints the file once the controller has made it pass `ready`. */
async function show(file: string, step: string, ready: (text: string) => boolean): Promise<void> {
  const signal = AbortSignal.timeout(STEP_TIMEOUT_MS);
  for (;;) {
    const text = await readFile(file, "utf8");
    if (ready(text)) return console.log(`\n${step}\n${text.trimEnd().replace(/^/gm, "  | ")}`);
    if (signal.aborted) throw new Error(`The file did not follow this step: ${step}`);
    await delay(20);
  }
}

async function play(connection: Connection, file: string): Promise<void> {
  const keys = new Clientset(connection).nodeV1alpha1.authorizedKeys();
  // Generated names, so that no key of a real cluster is touched.
  const created = new Set<string>();

  async function create(person: string): Promise<string> {
    const { metadata } = await keys.create({
      metadata: { generateName: `${person}-` },
      data: { key: sampleKey(person) },
    });
    created.add(metadata.name);
    await show(file, `Create ${metadata.name}`, (text) => text.includes(metadata.name));
    return metadata.name;
  }

  async function remove(name: string): Promise<void> {
    await keys.delete(name);
    created.delete(name);
    await show(file, `Delete ${name}`, (text) => !text.includes(name));
  }

  try {
    const [alice, bob] = [await create("alice"), await create("bob")];
    await remove(alice);
    await writeFile(file, OWN_LINES);
    await show(file, `Remove ${bob} from the file by hand: it comes back`, (text) =>
      text.includes(bob),
    );
    await remove(bob);
  } finally {
    for (const name of created) await keys.delete(name);
  }
}

const text = { type: "string" } as const;
const cluster = parseArgs({ options: { kubeconfig: text, context: text } }).values;
const real = Boolean(cluster.kubeconfig ?? cluster.context);
const connection = real ? await connect(cluster) : new FakeClientset().server.connect();

const folder = await mkdtemp(join(tmpdir(), "authorized-key-"));
const file = join(folder, "authorized_keys");
await writeFile(file, OWN_LINES, { mode: 0o600 });
console.log(`Keeping ${file} in step with ${real ? "the cluster" : "a fake apiserver"}.`);

const stopping = new AbortController();
const factory = new SharedInformerFactory(connection);
const { logger } = connection;
const controller = new Controller(factory.node.v1alpha1.authorizedKeys(), {
  file,
  connection,
  logger,
  batchMs: 50,
  driftCheckMs: 100,
});
const running = [factory.start(stopping.signal), controller.run(1, stopping.signal)];
try {
  await play(connection, file);
} catch (error) {
  console.error(`\n${(error as Error).message}`);
  if (isApiError(error, "NotFound")) {
    console.error("Install the CRD first: kubectl apply -f apis/authorized-key/");
  }
  process.exitCode = 1;
} finally {
  stopping.abort();
  await Promise.all(running);
  await connection.close();
  await rm(folder, { recursive: true });
}
