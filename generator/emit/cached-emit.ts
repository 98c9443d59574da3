import { statSync } from "node:fs";
import { globSync } from "tinyglobby";
import { stringifyJson } from "../../runtime/meta/encode.js";
import { ownFolder } from "../own-package.js";
import { cached } from "./cache.js";
import type { EmitOptions, Emitted } from "./index.js";

/** Changes whenever kubeloom is installed, built or edited. Its version alone would not. */
const ownCode = globSync(["generator", "runtime", "dist/generator", "dist/runtime"], {
  cwd: ownFolder,
  absolute: true,
})
  .sort()
  .map((path) => statSync(path, { throwIfNoEntry: false })?.ctimeMs);

/** `emit` for an output folder. If nothing has changed it loads no compiler, which is most of a run. */
export async function cachedEmit(out: string, options: EmitOptions): Promise<Emitted> {
  const input = stringifyJson([ownCode, options, [...options.definitions]]);
  let fresh: Emitted | undefined;
  const emit = async (): Promise<string> =>
    JSON.stringify((fresh = (await import("./index.js")).emit(options)));
  const text = await cached(out, input, emit);
  return fresh ?? (JSON.parse(text) as Emitted);
}
