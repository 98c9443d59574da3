import { connect } from "../client/connect.js";
import type { Middleware } from "../transport/transport.js";
import { messageOf } from "../util/errors.js";
import { createLogger, fromLevel, type Logger } from "../util/logger.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { type Flags, type FlagValues, readCommandLine, usage } from "./command-line.js";
import { readConfig, type SettingsSchema, watchingOnly } from "./manager/config.js";
import { Manager } from "./manager/manager.js";
import type { ManagerOptions } from "./manager/options.js";
import type { Operator } from "./operator.js";
import { renderRbac } from "./rbac/manifests.js";
import { shutdownSignal } from "./shutdown-signal.js";

/** What an operator adds to the standard `main`. */
export interface RunOperatorOptions<F extends Flags = {}, Settings = undefined> {
  /** The command line. The process's by default. */
  args?: readonly string[] | undefined;
  /** Flags of its own. */
  flags?: F | undefined;
  /** The schema of the config file's `settings`. A missing section is checked as `{}`. */
  settings?: SettingsSchema<Settings> | undefined;
  /** Takes every line, or those that `--log-level` leaves. A function is given that level. */
  logger?: Logger | ((level: keyof Logger) => Logger) | undefined;
  /** Wraps every request to the apiserver. `manager.use` wraps reconciles. */
  middleware?: readonly Middleware[] | undefined;
}

/** What `runOperator` gives `setup`, after the Manager. */
export interface OperatorInput<F extends Flags = {}, Settings = undefined> {
  /** The values of the operator's own flags. */
  readonly flags: FlagValues<F>;
  /** The config file's `settings`, as the schema returned them. */
  readonly settings: Settings;
}

/** An `Operator` whose `setup` may also take its flags and settings. */
interface Program<F extends Flags, Settings> extends ManagerOptions {
  setup(manager: Manager, input: OperatorInput<F, Settings>): void | Promise<void>;
}

const OPTIONS: OptionNames<RunOperatorOptions> = {
  args: true,
  flags: true,
  settings: true,
  logger: true,
  middleware: true,
};

/**
 * The whole `main` of an operator: reads the command line, connects, and runs until SIGTERM. On a
 * failure it ends the process with code 1, so that no work outlives its leadership. A list in place
 * of the options is the command line.
 */
export async function runOperator<const F extends Flags = {}, Settings = undefined>(
  operator: NoInfer<Program<F, Settings>>,
  options: RunOperatorOptions<F, Settings> | readonly string[] = {},
): Promise<void> {
  try {
    await main(operator, Array.isArray(options) ? { args: options } : (options as object));
  } catch (error) {
    console.error(messageOf(error));
    process.exit(1);
  }
}

async function main<F extends Flags, Settings>(
  program: Program<F, Settings>,
  options: RunOperatorOptions<F, Settings>,
): Promise<void> {
  checkOptions("runOperator()", options, OPTIONS);
  const { args = process.argv.slice(2), flags = {} as F, middleware } = options;
  const { standard, level, own } = readCommandLine(args, flags);
  const { kubeconfig, context, namespace } = standard;
  if (standard.help) return console.log(usage(program.name, flags));
  const config = await readConfig(standard.config, program, options.settings);
  const input = { flags: own, settings: config.settings as Settings };
  const operator: Operator = {
    ...watchingOnly(config.options, standard["watch-namespaces"]),
    setup: (manager) => config.options.setup(manager, input),
  };
  if (standard["print-rbac"]) {
    if (!namespace) throw new Error("--print-rbac needs --namespace, for the ServiceAccount");
    return void process.stdout.write(await renderRbac(operator, { namespace }));
  }

  const signal = shutdownSignal();
  const logger = loggerOf(options.logger ?? createLogger, level);
  const connection = await connect({ kubeconfig, context, namespace, logger, middleware });
  const manager = new Manager(connection, operator);
  await operator.setup(manager);
  await manager.run(signal);
  await connection.close();
}

function loggerOf(
  given: NonNullable<RunOperatorOptions["logger"]>,
  level: keyof Logger | undefined,
): Logger {
  if (typeof given === "function") return given(level ?? "info");
  return level ? fromLevel(given, level) : given;
}
