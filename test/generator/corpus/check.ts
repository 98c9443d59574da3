// What hack/check-corpus runs.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { check, resolveConfig } from "prettier";
import { globSync } from "tinyglobby";
import { generate } from "../../../generator/index.js";
import { groupBy } from "../../../generator/model.js";
import type { Resource, UnknownObject } from "../../../runtime/index.js";
import { type Crd, parseManifests, readCrd } from "../../../runtime/manifests/index.js";
import type { Fields } from "../../../runtime/util/json.js";
import { waitUntil } from "../../../runtime/testing/envtest/wait.js";
import { startControlPlane } from "../../../runtime/testing/index.js";
import { scratchFolder } from "../../support/paths.js";
import { compile, judge, objectsIn, type Sample, stored, type Verdict } from "../compiler.js";
import { embeddedUses } from "./embedded.js";
import { asStored, spoilt } from "./samples.js";

/** The projects whose samples are also created on a server, through generated clients. */
const served = ["cert-manager", "gateway-api"];

const corpus = process.argv[2]!;
const filesIn = (pattern: string): string[] =>
  globSync(`${pattern}/**/*.{yaml,yml,json}`, { cwd: corpus, absolute: true }).sort();

const projects = readdirSync(corpus)
  .filter((name) => filesIn(`${name}/crds`).length > 0)
  .map((name) => {
    const crds = filesIn(`${name}/crds`).flatMap((file) =>
      parseManifests(readFileSync(file), file).flatMap((each) => readCrd(each) ?? []),
    );
    const samples = filesIn(`${name}/samples`).flatMap((file) =>
      objectsIn(file).map((given) => {
        const schema = schemaOf(given, crds);
        return { file, object: asStored(given, schema), schema };
      }),
    );
    return { name, folder: join(corpus, name, "crds"), crds, samples };
  });
assert(projects.length > 0, `${corpus} has no PROJECT/crds folder`);

function crdOf({ apiVersion, kind }: Fields, crds: readonly Crd[]): Crd {
  return crds.find(
    ({ spec }) => spec.names.kind === kind && String(apiVersion).startsWith(`${spec.group}/`),
  )!;
}

function schemaOf(object: Fields, crds: readonly Crd[]) {
  const { apiVersion } = object;
  const { group, versions } = crdOf(object, crds).spec;
  return versions.find(({ name }) => `${group}/${name}` === apiVersion)!.schema.openAPIV3Schema;
}

const trials: (Sample & { name: string; verdict: Verdict })[] = [];
function addTrials({ samples }: (typeof projects)[number], out: string): void {
  for (const { file, object, schema } of samples) {
    trials.push({ name: file, out, object, verdict: "accepted" });
    for (const wrong of spoilt(object, schema)) {
      trials.push({
        name: `${file} with a wrong ${wrong.path.join(".")}`,
        out,
        object: wrong.object,
        verdict: "rejected",
      });
    }
  }
}

/** No webhook runs here, and labels may be a chart's templates. */
const withoutConversion = (crd: Crd) => ({
  ...crd,
  metadata: { ...crd.metadata, labels: {} },
  spec: { ...crd.spec, conversion: { strategy: "None" } },
});

/** Generates from the CRDs' OpenAPI documents too, and creates each sample through both outputs. */
async function createSamples(cwd: string): Promise<void> {
  const chosen = projects.filter(({ name }) => served.includes(name));
  if (chosen.length === 0) return;
  const crds = chosen.flatMap(({ crds }) => crds.map(withoutConversion));
  const plane = await startControlPlane({ crds });
  try {
    const { connection } = plane;
    const paths = crds.flatMap(({ spec }) =>
      spec.versions.filter(({ served }) => served).map(({ name }) => `${spec.group}/${name}`),
    );
    mkdirSync(join(cwd, "saved"));
    const isPublished = async (): Promise<boolean> => {
      for (const [index, path] of [...new Set(paths)].entries()) {
        const document = await connection.request({ path: `/openapi/v3/apis/${path}` });
        writeFileSync(join(cwd, `saved/${index}.json`), JSON.stringify(document));
      }
      return (await generate({ cwd, openapi: "saved", out: "openapi" })).kinds === paths.length;
    };
    await waitUntil(
      () => isPublished().catch(() => false),
      60_000,
      () => new Error("The CRDs were not published"),
    );

    let count = 0;
    for (const project of chosen) {
      addTrials(project, "openapi");
      for (const out of [project.name, "openapi"]) {
        for (const { object } of project.samples) {
          const module = (await import(
            join(cwd, out, String(object.apiVersion), "index.ts")
          )) as Record<string, Resource<UnknownObject>>;
          const resource = Object.values(module).find(({ kind }) => kind === object.kind)!;
          const client = connection.client(
            resource,
            resource.scope === "Namespaced" ? "default" : undefined,
          );
          const { apiVersion: _apiVersion, kind: _kind, ...body } = object;
          const created = await client.create(
            { ...body, metadata: { name: `sample-${count++}` } },
            { fieldValidation: "Strict" },
          );
          assert.equal(created.kind, object.kind);
        }
      }
    }
    console.log(
      `Created ${count / 2} samples through clients from CRD files, and again through clients from OpenAPI`,
    );
  } finally {
    await plane.stop();
  }
}

/** Creates every sample, and adds what the server returns as a trial of its read type. */
async function readSamples(): Promise<void> {
  const all = projects.flatMap(({ name: out, crds, samples }) =>
    samples.map(({ file, object }) => ({ out, file, object, crd: crdOf(object, crds) })),
  );
  const versionOf = ({ apiVersion }: Fields): string => String(apiVersion).split("/")[1]!;
  // With no webhook to convert it, a sample has to be stored in its own version, on another server.
  const rounds = groupBy(all, ({ object, crd }) =>
    crd.spec.versions.find(({ storage }) => storage)!.name === versionOf(object)
      ? ""
      : versionOf(object),
  );
  for (const [version, samples] of rounds) {
    const crds = [...new Set(samples.map(({ crd }) => crd))].map(withoutConversion);
    for (const { spec } of version ? crds : [])
      spec.versions = spec.versions.map((each) => ({ ...each, storage: each.name === version }));
    const plane = await startControlPlane({ crds });
    try {
      const { connection } = plane;
      for (const [index, { out, file, object }] of samples.entries()) {
        const sample = { ...object, metadata: { name: `sample-${index}` } } as UnknownObject;
        const resource = await connection.discovery.resourceFor(sample);
        const created = await connection.client(resource, "default").create(sample);
        trials.push({
          ...stored(out, created),
          name: `${file} as it is read`,
          verdict: "accepted",
        });
      }
    } finally {
      await plane.stop();
    }
  }
  console.log(`Created ${all.length} samples, to check their read types`);
}

const scratch = scratchFolder();
try {
  const cwd = join(scratch.path, "each");
  mkdirSync(cwd);
  for (const project of projects) {
    const { kinds } = await generate({ cwd, crds: project.folder, out: project.name });
    console.log(`${project.name}: ${kinds} kinds, ${project.samples.length} samples`);
    addTrials(project, project.name);
  }
  const together = join(scratch.path, "together");
  const { kinds, written } = await generate({
    crds: projects.map(({ folder }) => folder),
    out: together,
  });
  console.log(`All together: ${kinds} kinds`);
  const underOldest = compile(together, "typescript");
  await createSamples(cwd);
  await readSamples();
  writeFileSync(join(cwd, "embedded.ts"), embeddedUses(projects.map(({ name }) => name)));

  const results = await judge(cwd, trials);
  const wrong = trials.flatMap(({ name, verdict }, i) =>
    results[i]!.verdict === verdict ? [] : { name, ...results[i] },
  );
  assert.deepEqual(wrong, []);
  const rejected = trials.filter(({ verdict }) => verdict === "rejected").length;
  console.log(
    `${trials.length - rejected} samples and reads compile, and ${rejected} copies with a wrong type do not`,
  );

  for (const filepath of written) {
    const options = { ...(await resolveConfig(filepath)), filepath };
    assert(
      await check(readFileSync(filepath, "utf8"), options),
      `prettier would change ${filepath}`,
    );
  }
  assert.deepEqual([...(await underOldest), ...(await compile(together))], []);
  console.log("The output satisfies prettier, and compiles under TypeScript 5.9 and the latest");
} finally {
  scratch.remove();
}
