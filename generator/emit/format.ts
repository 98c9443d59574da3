import { format, resolveConfig, version } from "prettier";
import { InputError } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";
import { cached } from "./cache.js";

/** Formats a file's source as prettier would where the file is to stand. */
export async function formatFile(path: string, source: string): Promise<string> {
  try {
    const options = {
      ...(await resolveConfig(path, { editorconfig: true })),
      filepath: path,
      parser: path.endsWith(".ts") ? "babel-ts" : "yaml",
      requirePragma: false,
      // The output holds no other language, and looking for one is a whole pass over each file.
      embeddedLanguageFormatting: "off" as const,
    };
    const run = (): Promise<string> => format(source, options);
    // A plugin can change while its name stays.
    if (options.plugins?.length) return await run();
    return await cached(path, version + JSON.stringify(options) + source, run);
  } catch (error) {
    throw new InputError(`prettier cannot format ${path}; check its config: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
