/** Where the runtime reports. A pino logger satisfies it. */
export interface Logger {
  /** Detail for someone who is looking for a fault. */
  debug(fields: object, message: string): void;
  /** An ordinary step worth a line. */
  info(fields: object, message: string): void;
  /** Trouble that the program gets over by itself. */
  warn(fields: object, message: string): void;
  /** A failure. */
  error(fields: object, message: string): void;
}

type Level = keyof Logger;

/** From the least to the most severe. */
export const LEVELS: readonly Level[] = ["debug", "info", "warn", "error"];

function byLevel(make: (level: Level) => Logger[Level]): Logger {
  return { debug: make("debug"), info: make("info"), warn: make("warn"), error: make("error") };
}

const ignore = (): void => {};

/** False where a level is known to be off, so that a line's fields need not be worked out. */
export function logs(logger: Logger, level: Level): boolean {
  return logger[level] !== ignore;
}

const MAX_CAUSES = 10;

function printable(_key: string, value: unknown): unknown {
  if (value instanceof Error) return describeError(value, 0);
  return typeof value === "bigint" ? String(value) : value;
}

// An error's other properties may hold request or response bodies, and so may a cause that is no error.
function describeError(error: unknown, depth: number): unknown {
  if (typeof error === "string") return error;
  if (!(error instanceof Error) || depth > MAX_CAUSES) return undefined;
  const { name: type, message, stack, cause } = error;
  const errors =
    error instanceof AggregateError
      ? error.errors.slice(0, MAX_CAUSES).map((each) => describeError(each, depth + MAX_CAUSES / 2))
      : undefined;
  return { type, message, stack, cause: describeError(cause, depth + 1), errors };
}

/** A logger that writes JSON lines to standard error, from the given level up. */
export function createLogger(lowest: keyof Logger = "warn"): Logger {
  return byLevel((level) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(lowest)) return ignore;
    return (fields, msg) => {
      const line = { level, time: new Date().toISOString(), msg };
      try {
        console.error(JSON.stringify({ ...line, ...fields }, printable));
      } catch {
        // Fields can be circular, and logging a failure must not cause another.
        console.error(JSON.stringify(line));
      }
    };
  });
}

/** A logger that drops the lines below a level. */
export function fromLevel(logger: Logger, lowest: Level): Logger {
  return byLevel((level) =>
    LEVELS.indexOf(level) < LEVELS.indexOf(lowest)
      ? ignore
      : (fields, message) => logger[level](fields, message),
  );
}

/** A logger that adds `context` to every line. A function is asked only when there is a line. */
export function withFields(logger: Logger, context: object | (() => object)): Logger {
  return byLevel((level) => {
    if (!logs(logger, level)) return ignore;
    return (fields, message) =>
      logger[level](
        { ...(typeof context === "function" ? context() : context), ...fields },
        message,
      );
  });
}
