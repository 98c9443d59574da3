import { createRequire } from "node:module";
import type * as OpenApiTypeScript from "openapi-typescript";
import type TypeScript from "typescript";

// `import` would first scan all of the compiler for its exports, which takes longer than generating.
const require = createRequire(import.meta.url);

/** This package's own TypeScript 5, whichever version the user's project has. */
export const ts = require("typescript") as typeof TypeScript;

/**
 * Loads a module so that its `typescript` is ours. Installers that ignore peer dependencies put
 * openapi-typescript beside the user's compiler, and from version 7 that has no API for it.
 */
function requireWithOurCompiler(name: string): unknown {
  const theirs = createRequire(require.resolve(name)).resolve("typescript");
  const loaded = require.cache[theirs];
  require.cache[theirs] = require.cache[require.resolve("typescript")];
  try {
    return require(name);
  } finally {
    if (loaded) require.cache[theirs] = loaded;
    else delete require.cache[theirs];
  }
}

/**
 * openapi-typescript's step from one schema to one type. Its index would also load a whole OpenAPI
 * linter, so this names the one file, and package.json names the one version.
 */
export const { default: transformSchemaObject } = requireWithOurCompiler(
  "openapi-typescript/dist/transform/schema-object.cjs",
) as { default: typeof OpenApiTypeScript.transformSchemaObject };
