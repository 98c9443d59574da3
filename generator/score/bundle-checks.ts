import type { Crd } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { apiVersionOf } from "../../runtime/meta/resource.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { getField, isObject } from "../../runtime/util/json.js";
import { type Bundle, type Finding, olmLayout } from "../olm/model.js";
import { entryFor, validateBundle } from "../olm/validate.js";
import type { BUNDLE_CHECKS } from "./checks.js";
import { type Family, labelOf } from "./objects.js";

type Part = "spec" | "status";

const keysOf = (value: unknown): string[] => (isObject(value) ? Object.keys(value) : []);

/** The schema of an object's kind, at the object's version. */
export function schemaOf(
  crds: readonly Crd[],
  { apiVersion, kind }: UnknownObject,
): JsonSchema | undefined {
  return crds
    .filter(({ spec }) => spec.names.kind === kind)
    .flatMap(({ spec: { group, versions } }) =>
      versions.filter(({ name }) => apiVersionOf({ group, version: name }) === apiVersion),
    )[0]?.schema.openAPIV3Schema;
}

/** Checks a bundle. `families` are its samples and their children, where the operator was run. */
export function checkBundle(
  bundle: Bundle,
  families: readonly Family[],
): Record<(typeof BUNDLE_CHECKS)[number], Finding[]> {
  const live = families.map(({ sample }) => sample);
  return {
    "basic-check-spec": [...haveSpecs(bundle)],
    "olm-bundle-validation": validateBundle(bundle),
    "olm-crds-have-validation": [...haveValidation(bundle)],
    "olm-crds-have-resources": [...haveResources(bundle, families)],
    "olm-spec-descriptors": [...haveDescriptors(bundle, "spec", bundle.examples)],
    "olm-status-descriptors": [...haveDescriptors(bundle, "status", [...bundle.examples, ...live])],
  };
}

function* haveSpecs(bundle: Bundle): Iterable<Finding> {
  for (const example of bundle.examples) {
    if (isObject(example.spec)) continue;
    const problem = `the sample ${labelOf(example)} has no spec`;
    yield schemaOf(bundle.crds, example)?.properties?.spec
      ? { problem, remedy: "give it one, as users start from it" }
      : {
          problem,
          remedy: "Operator SDK's scorecard expects the kind to have one",
          isWarning: true,
        };
  }
}

function* haveValidation(bundle: Bundle): Iterable<Finding> {
  for (const example of bundle.examples) {
    const schema = schemaOf(bundle.crds, example);
    for (const part of schema ? ["spec", "status"] : []) {
      const { properties, additionalProperties } = schema?.properties?.[part] ?? {};
      for (const key of keysOf(example[part])) {
        if (getField(properties, key) || isObject(additionalProperties)) continue;
        yield {
          problem: `the sample ${labelOf(example)} has ${part}.${key}, which the CRD's schema lacks`,
          remedy:
            "add the field to the kind and run `npm run codegen`, or remove it from the sample",
        };
      }
    }
  }
}

function* haveResources(bundle: Bundle, families: readonly Family[]): Iterable<Finding> {
  for (const { name, version, resources = [] } of bundle.csv.spec.customresourcedefinitions.owned) {
    if (resources.length > 0) continue;
    yield {
      problem: `${name} at ${version} lists no resources, as no controller reconciles it`,
      remedy: `give it a controller, or list its resources in ${olmLayout.base}`,
    };
  }
  for (const { sample, children } of families) {
    const listed = entryFor(bundle, sample)?.resources;
    for (const kind of new Set(children.map((child) => child.kind))) {
      if (!listed || listed.some((each) => each.kind === kind)) continue;
      yield {
        problem: `${labelOf(sample)} has a ${kind}, which is not among its kind's resources`,
        remedy: "declare the kind with .owns() in the controller",
      };
    }
  }
}

/** Whether a descriptor's path, such as `users[0].name`, can lead to a field. */
function leadsToField(schema: JsonSchema | undefined, path: string): boolean {
  if (getField(schema?.properties, path)) return true;
  let at = schema;
  for (const step of path.match(/\[\d+\]|[^.[]+/g) ?? []) {
    const known = step.startsWith("[") ? at?.items : getField(at?.properties, step);
    if (!known && at?.["x-kubernetes-preserve-unknown-fields"]) return true;
    at = known ?? (isObject(at?.additionalProperties) ? at.additionalProperties : undefined);
  }
  return at !== undefined;
}

function* haveDescriptors(
  bundle: Bundle,
  part: Part,
  objects: readonly UnknownObject[],
): Iterable<Finding> {
  const field = `${part}Descriptors` as const;
  for (const entry of bundle.csv.spec.customresourcedefinitions.owned) {
    const where = `${entry.kind} at ${entry.version}`;
    const paths = (entry[field] ?? []).map(({ path }) => path);
    const own = objects.filter((object) => entryFor(bundle, object) === entry);
    for (const key of new Set(own.flatMap((object) => keysOf(object[part])))) {
      // As in the scorecard, each field of a spec needs its own, and one will do for a status.
      if (part === "spec" ? paths.includes(key) : paths.length > 0) continue;
      yield {
        problem: `${part}.${key} of ${where} has no descriptor`,
        remedy: `declare the field in the kind, or add it to ${field} in ${olmLayout.base}`,
      };
    }
    const crd = bundle.crds.find(({ metadata }) => metadata.name === entry.name);
    const schema = crd?.spec.versions.find(({ name }) => name === entry.version)?.schema;
    for (const path of schema ? paths : []) {
      if (leadsToField(schema?.openAPIV3Schema.properties?.[part], path)) continue;
      yield {
        problem: `${where} has a descriptor for ${part}.${path}, but no such field`,
        remedy: `correct its path in ${olmLayout.base}, or remove it`,
      };
    }
  }
}
