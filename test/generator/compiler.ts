import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { folderOf } from "../../generator/model.js";
import { parseManifests } from "../../runtime/manifests/index.js";
import type { Fields } from "../../runtime/util/json.js";
import { root } from "../support/paths.js";

/** The packages of the oldest and the newest TypeScript that the output must suit. */
export const compilers = ["typescript", "typescript-latest"] as const;

/** The errors in the files below a folder, under the project's own strict options. */
export async function compile(
  folder: string,
  compiler: (typeof compilers)[number] = "typescript-latest",
  compilerOptions: object = {},
): Promise<string[]> {
  const config = join(folder, `tsconfig.${compiler}.json`);
  const settings = { ...compilerOptions, rootDir: root };
  const base = join(root, "tsconfig.json");
  writeFileSync(
    config,
    JSON.stringify({ extends: base, compilerOptions: settings, include: ["."], exclude: [] }),
  );
  const args = [join(root, "node_modules", compiler, "bin/tsc"), "-p", config, "--pretty", "false"];
  const { failed, output } = await new Promise<{ failed: boolean; output: string }>((done) => {
    execFile(process.execPath, args, { cwd: folder, maxBuffer: 2 ** 28 }, (error, stdout, stderr) =>
      done({ failed: error !== null, output: stdout + stderr }),
    );
  });
  const errors = output.split("\n").filter((line) => /error TS\d+/.test(line));
  if (failed && errors.length === 0) throw new Error(`${compiler} crashed:\n${output}`);
  // The package's own source has its own check.
  return errors.filter((line) => !/^(\.\.\/)+runtime\//.test(line));
}

/** An object, and the output folder in which its kind is. */
export interface Sample {
  readonly out: string;
  readonly object: Fields;
}

/** `mixed` means that the kind's type and what `create` takes disagree. */
export type Verdict = "accepted" | "rejected" | "mixed";

/** A sample that a server returned. */
export interface Answer extends Sample {
  /** The type that it should have, given its kind's. */
  readonly as: (kind: string) => string;
}

/** Asks the compiler about each sample. Errors in anything else below the folder are thrown. */
export async function judge(
  folder: string,
  samples: readonly (Sample | Answer)[],
  compiler?: (typeof compilers)[number],
): Promise<{ verdict: Verdict; error: string | undefined }[]> {
  const imports = new Map<string, string>();
  const lines = samples.flatMap((sample, index) => {
    const { out, object } = sample;
    const [version = "", group = ""] = String(object.apiVersion).split("/").reverse();
    const path = relative(folder, resolve(folder, out, folderOf({ group, version }), "index.js"));
    const key = `{ ${JSON.stringify(object.kind)} as @ } from ${JSON.stringify(`./${path}`)}`;
    if (!imports.has(key)) imports.set(key, `Kind${imports.size}`);
    const [type, value] = [
      imports.get(key),
      JSON.stringify(object).replace(/[\u2028\u2029\u0085]/g, " "),
    ];
    if ("as" in sample) {
      // It has its read type, and can be written back.
      return [
        `export const a${index}: ${sample.as(type!)} = ${value};`,
        `export const b${index}: Input<${type}> = a${index};`,
      ];
    }
    return [
      `export const a${index}: ${type} = ${value};`,
      `export const b${index}: Input<${type}> = ${value};`,
    ];
  });
  const head = [...imports].map(
    ([key, name]) => `import type ${key.replace("as @", `as ${name}`)};`,
  );
  head.push(
    'import type { Input } from "kubeloom";',
    'import type * as kubeloom from "kubeloom"; export type { kubeloom };',
  );
  writeFileSync(join(folder, "samples.ts"), [...head, ...lines].join("\n"));

  const byLine = new Map<number, string>();
  const others = (await compile(folder, compiler)).filter((error) => {
    const line = Number(/^samples\.ts\((\d+)/.exec(error)?.[1] ?? 0) - head.length - 1;
    if (line >= 0) byLine.set(line, error);
    return line < 0;
  });
  if (others.length > 0)
    throw new Error(`The output does not compile:\n${others.slice(0, 20).join("\n")}`);
  return samples.map((_, index) => {
    const [asKind, asInput] = [byLine.get(2 * index), byLine.get(2 * index + 1)];
    const verdict = asKind && asInput ? "rejected" : (asKind ?? asInput) ? "mixed" : "accepted";
    return { verdict, error: asKind ?? asInput };
  });
}

/** An object that a server stored and returned. */
export function stored(out: string, object: Fields): Answer {
  const scope = (object.metadata as Fields).namespace ? "Namespaced" : "Cluster";
  return { out, object, as: (kind) => `kubeloom.Stored<${kind}, "${scope}">` };
}

/** The objects in a file. */
export function objectsIn(file: string): Fields[] {
  return parseManifests(readFileSync(file), file).map(({ object }) => object);
}
