import { sep } from "node:path";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters, styleText } from "node:util";
import { decodeIfJson } from "../../runtime/meta/decode.js";
import { stringifyJson } from "../../runtime/meta/encode.js";
import { type Fields, isObject } from "../../runtime/util/json.js";

type Style = Parameters<typeof styleText>[0];

const STYLES = { dev: "cyan", debug: "dim", info: "green", warn: "yellow", error: "red" } as const;

/** Who speaks: the loop itself, or the operator at some level. */
export type Label = keyof typeof STYLES;

const PINO_LEVELS: Record<number, Label> = {
  10: "debug",
  20: "debug",
  40: "warn",
  50: "error",
  60: "error",
};

/** These tell replicas and runs apart in a log store, and are noise on one screen. */
const NOISE = ["time", "pid", "hostname", "identity", "reconcileID", "uid"];

const FOREIGN_FRAME = /^\s+at .*(\bnode:|[\\/]node_modules[\\/])|^Node\.js v\d/;
const FORBIDDEN =
  /is forbidden: User "system:serviceaccount:[^"]*" cannot (\w+) resource "([^"]+)"/;
const MAX_CAUSES = 10;

/** Prints what happens in a project, one line each. */
export class Log {
  readonly #prefixes: readonly string[];
  readonly #out: Pick<NodeJS.WriteStream, "write">;
  readonly #hasColours: boolean;

  constructor(root: string, out: NodeJS.WriteStream = process.stderr) {
    this.#prefixes = [`${pathToFileURL(root).href}/`, root + sep];
    this.#out = out;
    this.#hasColours = out.isTTY && out.hasColors();
  }

  /** Prints a line of the loop's own. */
  say(label: Label, text: string, details = ""): void {
    const time = this.#styled("dim", new Date().toTimeString().slice(0, 8));
    const parts = [time, this.#styled(STYLES[label], label.padEnd(5)), this.#oneLine(text)];
    if (details) parts.push(this.#styled("dim", this.#oneLine(details)));
    this.#out.write(`${parts.join(" ")}\n`);
  }

  /** Prints a failure, with its causes and its place in the project. */
  readonly failure = (error: unknown): void => this.say("error", this.#explain(error));

  /** Prints a line of the operator's, which may be a JSON record. */
  readonly relay = (line: string): void => {
    const record = line.startsWith("{") ? decodeIfJson(line) : undefined;
    if (isObject(record) && typeof record.msg === "string") this.#record(record);
    else if (line.trim() && !FOREIGN_FRAME.test(line))
      this.#out.write(`${" ".repeat(15)}${this.#printable(line)}\n`);
  };

  #record({ level, msg, err, ...fields }: Fields): void {
    const isNamed = typeof level === "string" && level !== "dev" && Object.hasOwn(STYLES, level);
    const label = isNamed ? (level as Label) : (PINO_LEVELS[Number(level)] ?? "info");
    const {
      controllerKind,
      key,
      controller: _controller,
      namespace: _in,
      name: _name,
      ...others
    } = fields;
    const isReconcile = controllerKind !== undefined && key !== undefined;
    const details = Object.entries(isReconcile ? others : fields)
      .filter(([name, value]) => !NOISE.includes(name) && !(Array.isArray(value) && !value.length))
      .map(([name, value]) => `${name}=${wordOf(value)}`);
    const subject = isReconcile ? `${controllerKind} ${key}: ` : "";
    const text = subject + (err === undefined ? msg : this.#explain(err, String(msg)));
    this.say(label, text + remedyOf(text), details.join(" "));
  }

  /** An error, or its form in a record. A message that repeats its cause's has it once. */
  #explain(error: unknown, opening = ""): string {
    let [text, place] = [opening, ""];
    for (let depth = 0; error != null && depth < MAX_CAUSES; depth++) {
      const { message = error, stack, cause } = Object(error) as Fields;
      // A cause that is no error may be the body of a request.
      if (typeof message === "string" && !text.includes(message))
        text += `${text && ": "}${message}`;
      place = this.#placeIn(String(stack)) ?? place;
      error = cause;
    }
    return this.#printable(text).includes(place) ? text : `${text} (at ${place})`;
  }

  /** The first line of a stack that is in the project's own code. */
  #placeIn(stack: string): string | undefined {
    return stack
      .split("\n")
      .flatMap((line) => this.#prefixes.flatMap((prefix) => line.split(prefix)[1] ?? []))
      .map((rest) => /^(?!node_modules\b)[^:]+(:\d+){1,2}/.exec(rest)?.[0])
      .find(Boolean);
  }

  #oneLine(text: string): string {
    return this.#printable(
      text
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean)
        .join(" "),
    );
  }

  /** Paths start from the project, and an object's text cannot steer the terminal. */
  #printable(text: string): string {
    const short = this.#prefixes.reduce((result, prefix) => result.replaceAll(prefix, ""), text);
    return stripVTControlCharacters(short).replace(/(?!\t)\p{Cc}/gu, " ");
  }

  #styled(style: Style, text: string): string {
    return this.#hasColours ? styleText(style, text, { validateStream: false }) : text;
  }
}

const wordOf = (value: unknown): string =>
  typeof value === "string" && /^\S+$/.test(value) ? value : stringifyJson(value);

function remedyOf(text: string): string {
  const [, verb, resource] = FORBIDDEN.exec(text) ?? [];
  return verb ? `. To ${verb} ${resource}, declare that with .allow() on the controller` : "";
}
