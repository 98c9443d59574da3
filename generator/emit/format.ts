import { basename } from "node:path";
import { format, type Options, resolveConfig } from "prettier";
import { InputError } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";

/** Formats a file's source as prettier would where the file is to stand. */
export async function formatFile(path: string, source: string): Promise<string> {
  try {
    const config = await resolveConfig(path, { editorconfig: true });
    const parser = path.endsWith(".ts") ? "babel-ts" : "yaml";
    // The output holds no other language, and looking for one is a whole pass over each file.
    const own = {
      filepath: path,
      parser,
      requirePragma: false,
      embeddedLanguageFormatting: "off",
    } as const;
    const options = { ...config, ...own };
    // These can change a line because of what stands around it.
    const needsWhole =
      config?.plugins?.length ||
      config?.insertPragma ||
      config?.quoteProps === "consistent" ||
      config?.objectWrap === "collapse";
    const shortcut = needsWhole ? undefined : shortcuts.get(basename(path));
    return await (shortcut ?? format)(source, options);
  } catch (error) {
    throw new InputError(`prettier cannot format ${path}; check its config: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

const shortcuts = new Map([
  ["types.ts", formatTypes],
  ["schemas.ts", formatSchemas],
]);

/** Prettier leaves a template literal of several lines as it is, so it need not read the JSON in them. */
async function formatSchemas(source: string, options: Options): Promise<string> {
  const held: string[] = [];
  const outline = source.replace(
    /(JSON\.parse\(`.*\{\n)([^]*?)(?=\n *\}+`\))/g,
    (_, opening, json) => `${opening}@${held.push(json) - 1}`,
  );
  const text = await format(outline, { ...options, endOfLine: "lf" });
  return withLineEnds(
    text.replace(/^@(\d+)$/gm, (_, index) => held[Number(index)]!),
    options,
  );
}

function withLineEnds(text: string, { endOfLine }: Options): string {
  return endOfLine === "crlf" || endOfLine === "cr"
    ? text.replaceAll("\n", endOfLine === "cr" ? "\r" : "\r\n")
    : text;
}

const comment = /^ *(\/[/*]|\*)|^\}?$/;
const plainHeading = /^export type \w+ = \{$/;
const plainField = /^ {2}[\w$]+\??: [\w.]+(\[\])*;$/;
const atom = String.raw`(?:[\w.]+(?:\[\])*|"[\w ./:-]*"|\{ \[key: string\]: \w+ \})`;
/** A field that prettier leaves on its line if it fits, and only restyles. */
const shortField = new RegExp(String.raw`^ {2}[\w$]+\??: ${atom}(?: \| ${atom})*;$`);
const plainAlias = /^(export type \w+ =) ([\w.]+);$/;
const divider = "//-";

/**
 * Gives what prettier would for a `types.ts`, many times faster. The file has a statement or a field
 * on each line, and in most lines there is nothing to quote or break, so only their indentation and
 * semicolon depend on the config. Prettier gets the others, each distinct line once.
 */
async function formatTypes(source: string, options: Options): Promise<string> {
  const {
    printWidth = 80,
    tabWidth = 2,
    useTabs,
    semi = true,
    bracketSpacing = true,
    singleQuote,
  } = options;
  const indent = useTabs ? "\t" : " ".repeat(tabWidth);
  const end = semi ? ";" : "";

  function formatPlain(line: string): string | undefined {
    const indented = line.startsWith("  ") ? indent + line.slice(2) : line;
    if (comment.test(line) || plainHeading.test(line)) return indented;
    if (plainField.test(line) || line === "};") return indented.slice(0, -1) + end;
    if (shortField.test(line) && line.length - 3 + tabWidth + end.length <= printWidth) {
      const spaced = bracketSpacing
        ? indented
        : indented.replaceAll("{ ", "{").replaceAll(" }", "}");
      return (singleQuote ? spaced.replaceAll('"', "'") : spaced).slice(0, -1) + end;
    }
    const [, left, right] = plainAlias.exec(line) ?? [];
    if (!left) return undefined;
    const fits = line.length - 1 + end.length <= printWidth;
    return `${left}${fits ? " " : `\n${indent}`}${right}${end}`;
  }

  // A heading that may not fit moves all of its fields, so that declaration goes as one line.
  const long = String.raw`^export type \w{${Math.max(1, printWidth - 16)},} = \{$[^]*?^\};$`;
  const lines = source.match(new RegExp(`${long}|^.*$`, "gm"))!;
  const plain = lines.map(formatPlain);
  const hard = [...new Set(lines.filter((_, index) => plain[index] === undefined))];
  const sample = hard.map((line) => {
    if (line.startsWith(" ")) return `interface _ {\n${line}\n}`;
    return line.endsWith("{") ? `${line}\n_: _;\n}` : line;
  });
  const pieces = (
    await format(sample.join(`\n${divider}\n`), { ...options, endOfLine: "lf" })
  ).split(`\n${divider}\n`);
  const formatted = new Map(
    hard.map((line, index) => {
      const piece = pieces[index]!.trimEnd().split("\n");
      const own = line.startsWith(" ")
        ? piece.slice(1, -1)
        : line.endsWith("{")
          ? piece.slice(0, -2)
          : piece;
      return [line, own.join("\n")];
    }),
  );
  return withLineEnds(
    lines.map((line, index) => plain[index] ?? formatted.get(line)).join("\n"),
    options,
  );
}
