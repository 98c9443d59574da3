import { format, type Options } from "prettier";

// A large CRD's types are a few hundred shapes of line, repeated under other names. Prettier
// decides by syntax and by width, so it need see only each shape, and each line that is too long.

/** A statement of `types.ts`: a line at the margin, and those that are within it or close it. */
const statements = /^([^ }/\n].*\n(?:[ }].*\n)*)/m;
/** The members of one object type, with their comments. */
const bodies = /((?:^ .*\n)+)/m;
/** One member. The lines before it are its comment. */
const members = /^ {2}([^ /].*\n)/m;
const slot = "$slot: 0;\n";
const slots = /^([ \t]*)\$slot.*\n/m;

/** What prettier only copies: names, also where they are the whole of a string. */
const names =
  /(?<![\w$])(?!(?:as|export|extends|from|get|import|interface|null|set|type)(?![\w$]))[A-Za-z_$][\w$]*/g;
/** Whether it has a wide character, an escape, a comment, a quoted key, or a `_` outside a name. */
const isOpaque = (statement: string): boolean =>
  /[^\n -~]|[\\'/]|"\??:|"\(|\b\d[\w$]*_/.test(statement);

/** Whether it is a union, or has a key such as `"é"`, whose quotes depend on those of its neighbours. */
const isIndivisible = (statement: string): boolean =>
  /^\} &|^ {2}(get )?"[ -~]*[^\n -~]/m.test(statement);

const odd = <T>(parts: readonly T[]): T[] => parts.filter((_, index) => index % 2 === 1);

/** Whether, with these options, a declaration's layout does not depend on what is around it. */
export const isPiecewise = ({ plugins, insertPragma, objectWrap, quoteProps }: Options): boolean =>
  !plugins?.length && !insertPragma && objectWrap !== "collapse" && quoteProps !== "consistent";

/** Gives for a `types.ts` what prettier would, having it format each distinct piece only once. */
export class DeclarationFormatter {
  readonly #options: Options;
  readonly #formatted = new Map<string, string>();
  #previous = Promise.resolve("");

  /** Lines end in LF, whatever the options say. */
  constructor(options: Options) {
    this.#options = { ...options, endOfLine: "lf" };
  }

  /** Files take turns, so that each finds the pieces of those before it. */
  format(source: string): Promise<string> {
    return (this.#previous = this.#previous.then(() => this.#file(source)));
  }

  async #file(source: string): Promise<string> {
    // Between the statements are only blank lines and comments, which are as prettier leaves them.
    const parts = source.split(statements);
    const split = odd(parts).map((text) => (isIndivisible(text) ? [text] : text.split(bodies)));
    const frames = await this.#statements(
      split.map((each) => each.map((text, index) => (index % 2 ? slot : text)).join("")),
    );
    const framed = frames.map((frame, index) =>
      split[index]!.length > 1 ? frame.split(slots) : [frame],
    );
    const blocks = framed.flatMap((frame, index) =>
      odd(frame).map((indent, at) => ({
        indent,
        parts: split[index]![2 * at + 1]!.split(members),
      })),
    );
    const texts = (await this.#blocks(blocks)).values();
    framed.forEach((frame, index) => {
      parts[2 * index + 1] = frame.map((text, at) => (at % 2 ? texts.next().value : text)).join("");
    });
    return parts.join("");
  }

  /** Formats the members of some object types, each within as many braces as it has around it. */
  async #blocks(blocks: readonly { indent: string; parts: string[] }[]): Promise<string[]> {
    const { useTabs, tabWidth = 2 } = this.#options;
    const depthOf = (indent: string): number => indent.length / (useTabs ? 1 : tabWidth) || 1;
    const wrapped = blocks.flatMap(({ indent, parts }) => {
      const depth = depthOf(indent);
      const [open, close] = [`type _ = {\n${"_: {\n".repeat(depth - 1)}`, "}\n".repeat(depth)];
      return odd(parts).map((member) => open + member + close);
    });
    const formatted = (await this.#statements(wrapped)).values();
    return blocks.map(({ indent, parts }) => {
      const depth = depthOf(indent);
      const member = (): string =>
        `${formatted
          .next()
          .value!.split("\n")
          .slice(depth, -depth - 1)
          .join("\n")}\n`;
      const comment = (text: string): string =>
        indent === "  " ? text : text.replace(/^ {2}/gm, indent);
      return parts.map((text, index) => (index % 2 ? member() : comment(text))).join("");
    });
  }

  /**
   * A statement is first formatted with one letter for each name. What prettier breaks then, it also
   * breaks with longer names, and it breaks nothing more so long as each line still fits.
   */
  async #statements(texts: readonly string[]): Promise<string[]> {
    const plain = [...new Set(texts)].filter(
      (text) => !this.#formatted.has(text) && !isOpaque(text),
    );
    const shapes = plain.map((text) => text.replace(names, "_"));
    await this.#learn(shapes);
    plain.forEach((text, index) => {
      const own = (text.match(names) ?? []).values();
      const named = this.#formatted.get(shapes[index]!)!.replace(/_/g, () => own.next().value!);
      if (this.#fits(named)) this.#formatted.set(text, named);
    });
    await this.#learn(texts);
    return texts.map((text) => this.#formatted.get(text)!);
  }

  #fits(text: string): boolean {
    const { printWidth = 80, tabWidth = 2 } = this.#options;
    const lines = text.replaceAll("\t", " ".repeat(tabWidth)).split("\n");
    return lines.every((line) => line.length <= printWidth);
  }

  /** Has prettier format the statements that it has not seen, as one file. None has a blank line. */
  async #learn(texts: readonly string[]): Promise<void> {
    const fresh = [...new Set(texts)].filter((text) => !this.#formatted.has(text));
    if (fresh.length === 0) return;
    const results = (await format(fresh.join("\n"), this.#options)).split(/(?<=\n)\n/);
    fresh.forEach((text, index) => this.#formatted.set(text, results[index]!));
  }
}
