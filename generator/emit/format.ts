import { format, resolveConfig } from "prettier";
import { InputError } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/meta/errors.js";

/** Formats a file's source as prettier would where the file is to stand. */
export async function formatFile(path: string, source: string): Promise<string> {
  const config = await resolveConfig(path, { editorconfig: true }).catch((error: unknown) => {
    throw new InputError(
      `the prettier config that applies to ${path} cannot be read: ${messageOf(error)}`,
    );
  });
  const parser = path.endsWith(".ts") ? "babel-ts" : "yaml";
  return format(source, { ...config, filepath: path, parser, requirePragma: false });
}
