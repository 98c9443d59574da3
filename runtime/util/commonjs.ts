let borrowers = 0;

/**
 * Imports a CommonJS library, also from within an ES module bundle. There, esbuild leaves a
 * `require` that throws unless it finds a global one, so the library could not load Node's own
 * modules. Only such a bundle is given that global, and only while the library loads.
 */
export async function importCommonJs<Library>(load: () => Promise<Library>): Promise<Library> {
  if (borrowers === 0 && !hasBrokenRequire()) return load();
  if (borrowers++ === 0) Reflect.set(globalThis, "require", requireBuiltIn);
  try {
    return await load();
  } finally {
    if (--borrowers === 0) Reflect.deleteProperty(globalThis, "require");
  }
}

function hasBrokenRequire(): boolean {
  try {
    if (typeof require === "function") require("node:events");
    return false;
  } catch {
    return true;
  }
}

/** Libraries try for optional packages, and expect an error if one is missing. */
function requireBuiltIn(name: string): object {
  const builtIn = process.getBuiltinModule(name);
  if (!builtIn) throw new Error(`${name} is not in the bundle`);
  return builtIn;
}
