import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { globSync } from "tinyglobby";
import { InputError, parseManifests, readCrd } from "../../../runtime/manifests/index.js";
import { apiVersionOf } from "../../../runtime/meta/resource.js";
import { SchemaNode } from "../../../runtime/schema/schema-node.js";
import { scratchFolder } from "../../support/paths.js";

/** A copy of some schemas without one keyword. A property of the same name stays. */
export const without = (keyword, schemas) =>
  JSON.parse(JSON.stringify(schemas), (key, value) =>
    key === keyword && (typeof value === "string" || Array.isArray(value)) ? undefined : value,
  );

function manifestsIn(file, name) {
  try {
    return parseManifests(readFileSync(file), name);
  } catch (error) {
    // Projects keep templates and other YAML next to their manifests.
    if (error instanceof InputError) return [];
    throw error;
  }
}

async function generatedSchemas(crds) {
  const { generate } = await import("kubeloom/generator");
  const scratch = scratchFolder();
  try {
    const [file, out] = [join(scratch.path, "crds.json"), join(scratch.path, "out")];
    writeFileSync(file, JSON.stringify({ apiVersion: "v1", kind: "List", items: crds }));
    await generate({ crds: [file], out });
    return (await import(join(out, "fake.ts"))).schemas;
  } finally {
    scratch.remove();
  }
}

/** The distinct objects under a folder whose kind is wanted and served, and the CRDs that they need. */
export async function readMaterial(folder, isWanted, builtInOnly) {
  const manifests = globSync("**/*.{yaml,yml,json}", { cwd: folder, absolute: true })
    .sort()
    .flatMap((file) => manifestsIn(file, relative(folder, file)));
  const isCrd = ({ object }) => object.kind === "CustomResourceDefinition";
  const wanted = manifests.filter(
    (each) => !isCrd(each) && each.object.metadata && isWanted(each.object),
  );
  const isUsed = ({ group, names }) =>
    wanted.some(
      ({ object }) => object.kind === names?.kind && object.apiVersion?.startsWith(`${group}/`),
    );
  const isRuled = (spec) =>
    isWanted({ kind: spec.names?.kind }) &&
    JSON.stringify(spec).includes("x-kubernetes-validations");
  const used = manifests.filter(
    (each) =>
      !builtInOnly &&
      isCrd(each) &&
      (isUsed(each.object.spec ?? {}) || isRuled(each.object.spec ?? {})),
  );
  const byName = new Map(used.map(readCrd).map((crd) => [crd.metadata.name, crd]));
  // No webhook runs here, labels may be a chart's templates, and descriptions only take time.
  const crds = [...byName.values()].map(({ metadata: { name, annotations }, spec, ...type }) => ({
    ...type,
    metadata: { name, annotations },
    spec: without("description", { ...spec, conversion: undefined }),
  }));
  const schemas = crds.length > 0 ? [builtIns, await generatedSchemas(crds)] : [builtIns];

  const kinds = new Map(
    schemas.flatMap(({ resources, definitions }) =>
      resources.map(({ resource, custom, schema }) => [
        `${apiVersionOf(resource)} ${resource.kind}`,
        { resource, custom, node: SchemaNode.ofObject(schema, definitions) },
      ]),
    ),
  );
  const samples = new Map();
  for (const { object: given, placeOf } of wanted) {
    const kind = kinds.get(`${given.apiVersion} ${given.kind}`);
    if (!kind || kind.resource.verbs?.includes("get") === false) continue;
    // All go into one namespace, without what an export from a cluster leaves in them.
    const { name, generateName, labels, annotations, finalizers } = given.metadata;
    const metadata = { name: name ?? `${generateName}x`, labels, annotations, finalizers };
    const object = { ...given, metadata };
    samples.set(JSON.stringify(object), { ...kind, object, placeOf });
  }
  return { crds, schemas, samples: [...samples.values()] };
}
