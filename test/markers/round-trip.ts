import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { isApiError } from "kubeloom";
import { generate } from "kubeloom/generator";
import ts from "typescript";
import { expect } from "vitest";
import { scratchFolder } from "../support/paths.js";
import { typesWithValues } from "./random-types.js";

const RUNS = Number(process.env.KUBELOOM_ROUND_TRIPS ?? 2);
const TYPES_PER_RUN = 80;

/**
 * Takes random marked types to a CRD and back to types. The server has to take exactly the values
 * that the marked types describe, and the compiler has to judge each alike under both sets of types.
 */
export async function checkRoundTrips(plane): Promise<void> {
  let run = 0;
  const batches = fc.array(typesWithValues, { minLength: TYPES_PER_RUN, maxLength: TYPES_PER_RUN });
  const property = fc.asyncProperty(batches, async (batch) => {
    const { path, remove } = scratchFolder();
    try {
      await checkBatch(plane, batch, path, `run${run++}.example.com`);
    } finally {
      remove();
    }
  });
  // A failure names its own type and value, and each attempt to shrink would cost seconds.
  await fc.assert(property, { seed: 7, numRuns: RUNS, endOnFailure: true, unbiased: true });
}

async function checkBatch(plane, batch, folder: string, group: string): Promise<void> {
  const source = [
    'import type { IntOrString } from "kubeloom";',
    ...new Set(batch.flatMap(({ type }) => type.declarations)),
    `/** @group ${group} @version v1 */`,
    `export interface Thing { spec: { ${batch.map(({ type }, i) => `f${i}?: ${type.source}`).join("; ")} } }`,
  ];
  mkdirSync(join(folder, "apis"));
  writeFileSync(join(folder, "apis/thing.ts"), source.join("\n"));
  await generate({ cwd: folder, types: "apis", out: "generated", crdsOut: "crds" });
  await plane.apply(join(folder, "crds"));

  const cases = batch.flatMap(({ type, values }, i) =>
    values.map((value) => ({ type, value, spec: { [`f${i}`]: value } })),
  );
  const modules = ["./apis/thing.js", `./generated/${group}/v1/types.js`];
  const [before, after] = compiles(
    folder,
    modules,
    cases.map(({ spec }) => spec),
  );
  const counts = { stored: 0, refusedByCompiler: 0, refusedByServerAlone: 0 };
  for (const [index, { type, value, spec }] of cases.entries()) {
    const isStored = await stores(plane, group, spec);
    expect(
      { isStored, compilesAfter: after[index], storedValuesCompile: !isStored || before[index] },
      `${JSON.stringify(value)} as the last of\n${type.declarations.join("\n")}`,
    ).toEqual({
      isStored: type.accepts(value),
      compilesAfter: before[index],
      storedValuesCompile: true,
    });
    counts[isStored ? "stored" : before[index] ? "refusedByServerAlone" : "refusedByCompiler"]++;
  }
  for (const count of Object.values(counts)) expect(count).toBeGreaterThan(cases.length / 20);
}

async function stores(plane, group: string, spec: object): Promise<boolean> {
  try {
    const stored = await plane.connection.request({
      method: "POST",
      path: `/apis/${group}/v1/namespaces/default/things`,
      query: { dryRun: "All", fieldValidation: "Strict" },
      body: { apiVersion: `${group}/v1`, kind: "Thing", metadata: { name: "a" }, spec },
    });
    expect(stored.spec).toEqual(spec);
    return true;
  } catch (error) {
    if (isApiError(error, "Invalid", "BadRequest")) return false;
    throw error;
  }
}

/** For each module, whether each spec compiles as its `Thing`'s. */
function compiles(folder: string, modules: string[], specs: object[]): boolean[][] {
  const files = modules.map((module, index) => {
    const file = join(folder, `check-${index}.ts`);
    const lines = specs.map((spec, i) => `const v${i}: Thing["spec"] = ${JSON.stringify(spec)};`);
    writeFileSync(file, [...lines, `import type { Thing } from "${module}";`].join("\n"));
    return file;
  });
  const program = ts.createProgram(files, {
    strict: true,
    lib: ["lib.es5.d.ts"],
    types: [],
    module: ts.ModuleKind.NodeNext,
    // The meta types are all that either module needs of the package.
    paths: { kubeloom: [join(import.meta.dirname, "../../runtime/meta/object.ts")] },
  });
  return files.map((name) => {
    const file = program.getSourceFile(name);
    const faults = program.getSemanticDiagnostics(file);
    const lines = new Set(
      faults.map(({ start }) => file.getLineAndCharacterOfPosition(start).line),
    );
    expect(lines).not.toContain(specs.length);
    return specs.map((_, line) => !lines.has(line));
  });
}
