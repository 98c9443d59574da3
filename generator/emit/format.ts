import { basename } from "node:path";
import { format, type Options, resolveConfig, version } from "prettier";
import { InputError } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import { cached } from "./cache.js";
import { DeclarationFormatter, isPiecewise } from "./declaration-formatter.js";

type Format = (source: string, options: Options) => Promise<string>;

/** Formats a file's source as prettier would where the file is to stand. */
export async function formatFile(
  path: string,
  source: string,
  formatWith: Format = format,
): Promise<string> {
  try {
    const options = {
      ...(await resolveConfig(path, { editorconfig: true })),
      filepath: path,
      parser: path.endsWith(".ts") ? "babel-ts" : "yaml",
      requirePragma: false,
      // The output holds no other language, and looking for one is a whole pass over each file.
      embeddedLanguageFormatting: "off" as const,
    };
    const run = (): Promise<string> => formatWith(source, options);
    // A plugin can change while its name stays.
    if (options.plugins?.length) return await run();
    return await cached(path, version + JSON.stringify(options) + source, run);
  } catch (error) {
    throw new InputError(`prettier cannot format ${path}; check its config: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Formats a `schemas.ts` without the inner lines of its JSON texts, which prettier only copies. */
async function formatSchemas(source: string, options: Options): Promise<string> {
  const inner: string[] = [];
  // The emitter indents nothing else.
  const outline = source.replace(/(?:^ .*\n)+(?= )/gm, (lines) => (inner.push(lines), " ?\n"));
  const next = inner.values();
  const text = await format(outline, { ...options, endOfLine: "lf" });
  return text.replace(/^ \?\n/gm, () => next.next().value!);
}

/** `formatFile` for the files of one run. It gives the same text, but spares prettier most of it. */
export function outputFormatter(): (path: string, source: string) => Promise<string> {
  const formatters = new Map<string, DeclarationFormatter>();

  function formatTypes(source: string, options: Options): Promise<string> {
    const key = JSON.stringify({ ...options, filepath: undefined });
    if (!formatters.has(key)) formatters.set(key, new DeclarationFormatter(options));
    return formatters.get(key)!.format(source);
  }

  const byName: Record<string, Format> = { "types.ts": formatTypes, "schemas.ts": formatSchemas };
  return (path, source) =>
    formatFile(path, source, async (_, options) => {
      const inPieces = byName[basename(path)];
      if (!inPieces || !isPiecewise(options)) return format(source, options);
      const text = await inPieces(source, options);
      const { endOfLine } = options;
      if (endOfLine !== "crlf" && endOfLine !== "cr") return text;
      return text.replaceAll("\n", endOfLine === "cr" ? "\r" : "\r\n");
    });
}
