import { parseArgs } from "node:util";
import { connect, createLogger } from "kubeloom";
import { SharedInformerFactory } from "../../generated/examples/index.js";
import { Controller } from "./controller.js";

const USAGE = "Usage: authorized-key --file PATH [--kubeconfig PATH] [--context NAME]";
const RESYNC_MS = 30 * 60_000;
const WORKERS = 1;

async function main(signal: AbortSignal): Promise<void> {
  const text = { type: "string" } as const;
  const { file, kubeconfig, context, help } = parseArgs({
    options: { file: text, kubeconfig: text, context: text, help: { type: "boolean" } },
  }).values;
  if (help) return console.log(USAGE);
  if (!file) throw new Error(`--file is required. ${USAGE}`);

  const logger = createLogger("info");
  const connection = await connect({ kubeconfig, context, logger });
  try {
    const factory = new SharedInformerFactory(connection, { resyncMs: RESYNC_MS });
    const controller = new Controller(factory.node.v1alpha1.authorizedKeys(), {
      file,
      connection,
      logger,
    });
    await Promise.all([factory.start(signal), controller.run(WORKERS, signal)]);
  } finally {
    await connection.close();
  }
}

const stopping = new AbortController();
// Only once, so that a second signal ends a drain that is stuck.
for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => stopping.abort());

await main(stopping.signal).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
