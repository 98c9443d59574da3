// What hack/check-fake-corpus runs.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { generate } from "kubeloom/generator";
import { startControlPlane } from "kubeloom/testing";
import { globSync } from "tinyglobby";
import { parseManifests, readCrd } from "../../runtime/manifests/index.js";
import { scratchFolder } from "../support/paths.js";
import { apiOn } from "./api.js";
import { connectTo, startFake } from "./servers.js";
import { normalizer } from "./transcript.js";

const corpus = process.argv[2];
const filesIn = (pattern) =>
  globSync(`${pattern}/**/*.{yaml,yml,json}`, { cwd: corpus, absolute: true }).sort();
const read = (files) => files.flatMap((file) => parseManifests(readFileSync(file), file));

const samples = read(filesIn("*/samples"));
assert(samples.length > 0, `${corpus} has no PROJECT/samples folder with anything in it`);
const projects = new Set(
  filesIn("*/samples").map((file) => file.slice(corpus.length).split("/")[1]),
);
const crdFiles = [...projects].flatMap((name) => filesIn(`${name}/crds`));

const withoutDescriptions = (key, value) =>
  key === "description" && typeof value === "string" ? undefined : value;

/** No webhook runs here. Descriptions, and CRDs without samples, would only take time to install. */
const crds = read(crdFiles)
  .flatMap((manifest) => readCrd(manifest) ?? [])
  .filter(({ spec }) => samples.some(({ object }) => object.kind === spec.names.kind))
  .map((crd) => ({ ...crd, spec: { ...crd.spec, conversion: { strategy: "None" } } }))
  .map((crd) => JSON.parse(JSON.stringify(crd, withoutDescriptions)));

/** Creates a sample, applies it as another manager and removes it. Returns the first two answers. */
async function exercise(connection, resources, object) {
  const { send } = apiOn(connection);
  // A sample that was exported from a cluster has one, which no create takes.
  delete object.metadata.resourceVersion;
  const { plural, scope } = resources.find(
    ({ group, version, kind }) =>
      kind === object.kind && `${group}/${version}` === object.apiVersion,
  );
  const home =
    scope === "Namespaced" ? `/namespaces/${object.metadata.namespace ?? "default"}` : "";
  const collection = `/apis/${object.apiVersion}${home}/${plural}`;
  const { text: _created, ...created } = await send("POST", collection, object);
  assert.equal(created.code, 201, created.body.message);

  const { name, finalizers } = created.body.metadata;
  const patch = (type, body, query) =>
    send("PATCH", `${collection}/${name}`, body, query, { "content-type": `application/${type}` });
  const configuration = { ...object, metadata: { ...object.metadata, name } };
  const { text: _applied, ...applied } = await patch("apply-patch+yaml", configuration, {
    fieldManager: "applier",
    dryRun: "All",
  });
  if (finalizers) await patch("merge-patch+json", { metadata: { finalizers: null } });
  await send("DELETE", `${collection}/${name}`);
  return normalizer({ wording: false })({ created, applied });
}

const scratch = scratchFolder();
const starting = startControlPlane({ crds });
try {
  await generate({ crds: crdFiles, out: scratch.path });
  const { schemas } = await import(join(scratch.path, "fake.ts"));
  const resources = schemas.resources.map(({ resource }) => resource);
  const fake = startFake({ schemas: [schemas], requireNamespaces: false }).connection;

  const plane = await starting;
  const namespaces = new Set(samples.map(({ object }) => object.metadata.namespace ?? "default"));
  await plane.apply(
    ...[...namespaces].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
  );
  await using real = await connectTo(plane);

  let differing = 0;
  for (const { object, placeOf } of samples) {
    try {
      const [actual, expected] = await Promise.all(
        [fake, real].map((each) => exercise(each, resources, object)),
      );
      assert.deepEqual(actual, expected);
    } catch (error) {
      differing++;
      console.error(`${placeOf()}: ${error.message}`);
    }
  }
  console.log(
    `${samples.length - differing} of ${samples.length} samples come back from the fake as from a real apiserver`,
  );
  process.exitCode = differing > 0 ? 1 : 0;
} finally {
  scratch.remove();
  await (await starting).stop();
}
