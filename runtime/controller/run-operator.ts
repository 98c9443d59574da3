import { parseArgs } from "node:util";
import { connect } from "../client/connect.js";
import { messageOf } from "../util/errors.js";
import { createLogger, type Logger } from "../util/logger.js";
import { loadConfig } from "./manager/config.js";
import { Manager } from "./manager/manager.js";
import type { Operator } from "./operator.js";
import { renderRbac } from "./rbac/manifests.js";
import { shutdownSignal } from "./shutdown-signal.js";

const FLAGS = `  --config FILE       Manager options, as YAML or JSON
  --kubeconfig FILE   by default KUBECONFIG, ~/.kube/config or the pod's credentials
  --context NAME      a context of the kubeconfig
  --namespace NAME    the operator's own namespace, which holds its Lease and ServiceAccount
  --log-level LEVEL   debug, info (the default), warn or error
  --print-rbac        print the ServiceAccount, roles and bindings, with no cluster`;

const LEVELS: readonly string[] = ["debug", "info", "warn", "error"];

/**
 * The whole `main` of an operator: reads the command line, connects, and runs until SIGTERM. On a
 * failure it ends the process with code 1, so that no work outlives its leadership.
 */
export async function runOperator(
  operator: Operator,
  args: readonly string[] = process.argv.slice(2),
): Promise<void> {
  try {
    await main(operator, [...args]);
  } catch (error) {
    console.error(messageOf(error));
    process.exit(1);
  }
}

async function main(defaults: Operator, args: string[]): Promise<void> {
  const text = { type: "string" } as const;
  const flag = { type: "boolean" } as const;
  const { values } = parseArgs({
    args,
    options: {
      config: text,
      kubeconfig: text,
      context: text,
      namespace: text,
      "log-level": text,
      "print-rbac": flag,
      help: flag,
    },
  });
  const { config, kubeconfig, context, namespace, "log-level": level = "info" } = values;
  if (values.help) return console.log(`Usage: ${defaults.name} [OPTION...]\n${FLAGS}`);
  if (!LEVELS.includes(level))
    throw new Error(`--log-level is one of ${LEVELS.join(", ")}, not "${level}"`);
  const operator = config === undefined ? defaults : await loadConfig(config, defaults);
  if (values["print-rbac"]) {
    if (!namespace) throw new Error("--print-rbac needs --namespace, for the ServiceAccount");
    return void process.stdout.write(await renderRbac(operator, { namespace }));
  }

  const signal = shutdownSignal();
  const logger = createLogger(level as keyof Logger);
  const connection = await connect({ kubeconfig, context, namespace, logger });
  const manager = new Manager(connection, operator);
  await operator.setup(manager);
  await manager.run(signal);
  await connection.close();
}
