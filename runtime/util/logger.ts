/** Where the runtime reports. A pino logger satisfies it. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

type Level = keyof Logger;

const LEVELS: readonly Level[] = ["debug", "info", "warn", "error"];

function byLevel(make: (level: Level) => Logger[Level]): Logger {
  return { debug: make("debug"), info: make("info"), warn: make("warn"), error: make("error") };
}

// An error's other properties may hold request or response bodies, so only these are written.
function printable(_key: string, value: unknown): unknown {
  if (value instanceof Error)
    return { type: value.name, message: value.message, stack: value.stack };
  return typeof value === "bigint" ? String(value) : value;
}

/** A logger that writes JSON lines to standard error, from the given level up. */
export function createLogger(lowest: keyof Logger = "warn"): Logger {
  return byLevel((level) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(lowest)) return () => {};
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

/** A logger that adds `context` to every line. */
export function withFields(logger: Logger, context: object): Logger {
  return byLevel((level) => (fields, message) => logger[level]({ ...context, ...fields }, message));
}
