import { posix } from "node:path";
import { NameScope } from "../names/scope.js";
import type { Doc } from "../types/type.js";

/** How relative imports end. */
export type ImportExtension = "js" | "ts" | "none";

/** The specifier with which one folder of the output imports a file, given without its ending. */
export function specifier(fromFolder: string, file: string, extension: ImportExtension): string {
  const path = posix.relative(`/${fromFolder}`, `/${file}`);
  return (
    (path.startsWith("../") ? path : `./${path}`) + (extension === "none" ? "" : `.${extension}`)
  );
}

/** Escapes what JSON leaves raw but would end a line, or hide text from a reader, in source code. */
export function escapeInvisible(json: string): string {
  return json.replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069\ufeff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** A string literal. */
export const quote = (text: string): string => escapeInvisible(JSON.stringify(text));

/** A name as an object's key or an export's name. */
export const propertyName = (name: string): string =>
  /^[A-Za-z_$][\w$]*$/.test(name) ? name : quote(name);

/** The source of a module, with a blank line between groups of statements. */
export const moduleOf = (groups: readonly (readonly string[])[]): string =>
  `${groups
    .filter((group) => group.length > 0)
    .map((group) => group.join("\n"))
    .join("\n\n")}\n`;

/** The types that one module takes from `kubeloom`, renamed where the module has its own of the name. */
export class Imports {
  readonly #scope: NameScope;
  readonly #locals = new Map<string, string>();

  constructor(scope: NameScope) {
    this.#scope = scope;
  }

  /** Imports a name, and returns what to call it. */
  use(name: string): string {
    if (!this.#locals.has(name)) {
      this.#locals.set(name, this.#scope.claim(this.#scope.has(name) ? `Kubeloom${name}` : name));
    }
    return this.#locals.get(name)!;
  }

  /** What goes between the braces of the import. */
  get specifiers(): string[] {
    return [...this.#locals]
      .map(([name, local]) => (name === local ? name : `${name} as ${local}`))
      .sort();
  }
}

const wrapAt = 92;
/** Authors wrap at many widths, and wrapping their lines again would leave stubs. */
const longestKept = 130;
const chunks = new RegExp(String.raw`\s*\S.{0,${wrapAt}}(?=\s|$)|\s*\S+`, "g");

/** Text that can do nothing but be read: it cannot end its comment or start a tag or a directive. */
function inert(text: string): string {
  return text
    .replace(/\r\n?|[\u0085\u2028\u2029]/g, "\n")
    .replace(/[^\P{Cc}\n\t]|[\p{Cs}\u202a-\u202e\u2066-\u2069\ufeff]/gu, " ")
    .replaceAll("*/", "*\\/");
}

/** The lines of a doc comment, without its frame. None where there is nothing to say. */
function docLines({ description, tags }: Doc): string[] {
  // The compiler looks for `@internal` anywhere in a comment, escaped or not.
  const noTags = (text: string): string =>
    text.replaceAll("@internal", "&#64;internal").replace(/(?<=^|[\s*/])@(?=\w)/g, "\\@");
  const prose = noTags(inert(description)).trim();
  const lines = prose === "" ? [] : prose.replace(/\n{3,}/g, "\n\n").split("\n");
  const wrapped = lines
    .map((line) => line.trimEnd())
    .flatMap((line) =>
      line.length <= longestKept
        ? line
        : (line.match(chunks) ?? [""]).map((chunk, index) =>
            index ? chunk.trim() : chunk.trimEnd(),
          ),
    );
  for (const tag of tags.split("\n")) {
    if (tag !== "")
      wrapped.push(
        `@${noTags(inert(escapeInvisible(tag.slice(1).replaceAll("\r", "\\r")))).trimEnd()}`,
      );
  }
  const isDeprecated = /^Deprecated[:.]|^DEPRECATED\b/m.test(prose);
  if (isDeprecated && !tags.includes("@deprecated")) wrapped.push("@deprecated");
  return wrapped;
}

/** A doc comment that ends with a line break, or nothing. */
export function docComment(doc: Doc, indent = ""): string {
  const lines = docLines(doc);
  if (lines.length <= 1) return lines.length ? `${indent}/** ${lines[0]} */\n` : "";
  return `${indent}/**\n${lines.map((line) => `${indent} *${line && " "}${line}\n`).join("")}${indent} */\n`;
}
