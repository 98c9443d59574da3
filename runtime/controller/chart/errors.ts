import { shorten } from "../../util/text.js";

/** A release could not be rendered or applied. The message holds no value of its spec or Secrets. */
export class ChartError extends Error {
  override readonly name = "ChartError";
  /** The reason of the `Ready` condition. */
  readonly reason: "RenderFailed" | "Refused" | "ApplyFailed";
  /** Whether the same values may work at another try. */
  readonly isPassing: boolean;

  constructor(reason: ChartError["reason"], message: string, { isPassing = false } = {}) {
    super(shorten(message, 2048));
    this.reason = reason;
    this.isPassing = isPassing;
  }
}

const HIDDEN = "***";
/** Shorter texts are no secrets, and hiding them would leave nothing to read. */
const SHORTEST = 4;
/** From this length, a text is hidden even within a longer word. */
const DISTINCT = 8;

/** A message of helm's or the server's, without any of the texts and numbers within `values`. */
export function redact(message: string, values: unknown): string {
  const forms = new Set<string>();
  const texts = [...textsIn(values)];
  for (const text of texts) {
    for (const piece of [text, ...text.split("\n").map((line) => line.trim())]) {
      if (piece.length < SHORTEST || piece.length > message.length) continue;
      const quoted = JSON.stringify(piece).slice(1, -1);
      forms.add(piece).add(quoted).add(quoted.replaceAll("'", "\\'"));
      forms.add(Buffer.from(piece).toString("base64"));
    }
  }
  // Helm's YAML reader quotes a value's first letters, or a whole mapping in Go's syntax.
  let result = message.replace(/(!!\w+ )`[^`]*`|(invalid map key: ).*/g, `$1$2${HIDDEN}`);
  for (const form of [...forms].sort((a, b) => b.length - a.length)) {
    result = result.replaceAll(form, (_, at: number, whole: string) => {
      const isInWord = /\w/.test((whole[at - 1] ?? "") + (whole[at + form.length] ?? ""));
      return isInWord && form.length < DISTINCT ? form : HIDDEN;
    });
  }
  // Where a value is read as YAML or as a template, an error quotes the part that is at fault.
  const all = texts.join("\n");
  return result.replace(/(["'])([^"'\s]+)\1/g, (whole, quote: string, part: string) =>
    part.length >= SHORTEST && all.includes(part) ? quote + HIDDEN + quote : whole,
  );
}

function* textsIn(values: unknown): Iterable<string> {
  const pending = [values];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "object")
      for (const part of Object.values(value ?? {})) pending.push(part);
    else if (typeof value !== "boolean" && value !== undefined) yield String(value);
  }
}
