import { parseArgs } from "node:util";
import { connect, createLogger } from "kubeloom";
import { shutdownSignal } from "kubeloom/controller";
import { SharedInformerFactory } from "../../generated/examples/index.js";
import { Controller } from "./controller.js";
import { nftProgram } from "./nft.js";
import { parseGuarded } from "./rules.js";

const USAGE = "Usage: port-rule --ports FIRST-LAST [--kubeconfig PATH] [--context NAME]";

async function main(signal: AbortSignal): Promise<void> {
  const text = { type: "string" } as const;
  const { ports, kubeconfig, context, help } = parseArgs({
    options: { ports: text, kubeconfig: text, context: text, help: { type: "boolean" } },
  }).values;
  if (help) return console.log(USAGE);
  if (!ports) throw new Error(`--ports is required. ${USAGE}`);
  const guarded = parseGuarded(ports);

  const logger = createLogger("info");
  const connection = await connect({ kubeconfig, context, logger });
  try {
    const factory = new SharedInformerFactory(connection);
    const options = { guarded, nft: nftProgram({ signal }), connection, logger };
    const controller = new Controller(factory.firewalld.v1.ports(), options);
    await Promise.all([factory.start(signal), controller.run(signal)]);
  } finally {
    await connection.close();
  }
}

await main(shutdownSignal()).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
