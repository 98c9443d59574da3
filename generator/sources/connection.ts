import { resolve } from "node:path";
import type { Connection } from "../../runtime/index.js";
import { InputError } from "../../runtime/meta/reading/error.js";
import { messageOf } from "../../runtime/util/errors.js";
import { createLogger } from "../../runtime/util/logger.js";
import type { Config } from "../config.js";

/** Runs something on a connection to the cluster that a config or flags name, and closes it. */
export async function withConnection<T>(
  { kubeconfig, context }: Pick<Config, "kubeconfig" | "context">,
  cwd: string,
  use: (connection: Connection) => Promise<T>,
): Promise<T> {
  const { connect } = await import("../../runtime/index.js");
  const connection = await connect({
    ...(kubeconfig && { kubeconfig: resolve(cwd, kubeconfig) }),
    ...(context && { context }),
    // The server's warnings are about deprecated versions, read here on purpose, or quote values.
    logger: createLogger("error"),
  }).catch((error: unknown) => {
    throw new InputError(`cannot connect to the cluster: ${messageOf(error)}`, { cause: error });
  });
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}
