import type { Connection } from "../../client/connection.js";
import type { Manager } from "../../controller/manager/manager.js";
import type { Operator } from "../../controller/operator.js";
import type { Logger } from "../../util/logger.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import type { QuietOptions } from "../fake/controls/activity.js";
import { FAKE_OPTIONS, type FakeServer, type FakeServerOptions } from "../fake/server.js";

/** Options of `startOperator`: those of its `FakeServer`, and where the operator runs. */
export interface StartOperatorOptions extends FakeServerOptions {
  /** The namespace of the operator's ServiceAccount. `default` by default. */
  namespace?: string | undefined;
  /** By default, warnings and errors go to standard error. */
  logger?: Logger | undefined;
}

const OPTIONS: OptionNames<StartOperatorOptions> = {
  ...FAKE_OPTIONS,
  namespace: true,
  logger: true,
};

/** An operator that runs on a fake. */
export interface OperatorRun extends AsyncDisposable {
  /** The fake that it runs on. */
  readonly server: FakeServer;
  /** An administrator's connection, for the test's own requests. */
  readonly connection: Connection;
  /** Its connection has only the rights that the operator declares. */
  readonly manager: Manager;
  /**
   * Resolves once the operator has nothing left to do, retries included. Rejects if a reconcile
   * threw since the last call, or the Manager failed.
   */
  quiet(options?: QuietOptions): Promise<void>;
  /** Stops the operator and closes the server. */
  stop(): Promise<void>;
}

/**
 * Runs an operator on a new fake, under the RBAC rules that it declares. Resolves once its
 * controllers have started. It holds no election and opens no port.
 */
export async function startOperator(
  operator: Operator,
  options: StartOperatorOptions,
): Promise<OperatorRun> {
  checkOptions("startOperator", options, OPTIONS);
  // Loaded here, so that tests of clients do not pay for the Manager.
  const { run } = await import("./run.js");
  return run(operator, options);
}
