import { basename } from "node:path";
import {
  type Crd,
  InputError,
  type Manifest,
  type Path,
  readCrd,
} from "../../runtime/manifests/index.js";
import { stringifyJson } from "../../runtime/meta/encode.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { valueAt } from "../../runtime/schema/json.js";
import { compilePattern } from "../../runtime/schema/keywords.js";
import { messageOf } from "../../runtime/util/errors.js";
import { deepEqual, fieldPath, type Fields, isObject } from "../../runtime/util/json.js";
import { groupBy } from "../model.js";
import { isPatch, manifestsOf } from "../sources/files.js";
import type { Input } from "../sources/inputs.js";
import { disagreement } from "../sources/merge.js";

/** A CRD, with what a comparison needs beside it. */
export interface Definition {
  readonly crd: Crd;
  /** The settings that mean nothing here, by path. A newer server may act on them. */
  readonly unknown: ReadonlyMap<string, unknown>;
  /** The versions that objects may be stored at, if it came from a cluster. */
  readonly storedVersions?: readonly string[] | undefined;
}

const SHARED = "subresources selectableFields additionalPrinterColumns";
const SUBRESOURCES = { status: "", scale: "specReplicasPath statusReplicasPath labelSelectorPath" };

/** Reads a manifest that holds a whole CRD. Throws `InputError`. */
export function definitionOf(manifest: Manifest): Definition {
  const { object } = manifest;
  const at = (path: Path): unknown =>
    path.reduce<unknown>((value, step) => (value as Fields | undefined)?.[step], object);
  const unknown = new Map<string, unknown>();
  const note = (path: Path): void => {
    // Those that start with x- are for other tools, and every server drops them.
    if (/^x-(?!kubernetes)/.test(String(path.at(-1)))) return;
    // Versions go by name, as their order means nothing.
    const version = path[1] === "versions" && at([...path.slice(0, 3), "name"]);
    const steps = version ? [`spec.versions[${version}]`, ...path.slice(3)] : path;
    unknown.set(fieldPath(steps), at(path));
  };
  const expect = (path: Path, known: string): void => {
    const value = at(path);
    for (const key of isObject(value) ? Object.keys(value) : [])
      if (!known.split(" ").includes(key)) note([...path, key]);
  };

  const crd = readCrd(manifest, note)!;
  const legacy = object.apiVersion === crd.apiVersion ? "" : ` version validation ${SHARED}`;
  expect(["spec"], `group scope names versions conversion preserveUnknownFields${legacy}`);
  expect(["spec", "names"], "kind plural singular listKind shortNames categories");
  expect(["spec", "conversion"], "strategy webhook webhookClientConfig conversionReviewVersions");
  for (const index of crd.spec.versions.keys()) {
    const path = ["spec", "versions", index];
    expect(path, `name served storage deprecated deprecationWarning schema ${SHARED}`);
    expect([...path, "schema"], "openAPIV3Schema");
    expect([...path, "subresources"], Object.keys(SUBRESOURCES).join(" "));
    for (const [name, known] of Object.entries(SUBRESOURCES))
      expect([...path, "subresources", name], known);
  }
  for (const { name, schema } of crd.spec.versions) {
    const fault = badPattern(schema.openAPIV3Schema);
    if (fault)
      throw new InputError(`${manifest.placeOf()}: a pattern of ${name} is not RE2: ${fault}`);
  }
  const strategy = crd.spec.conversion?.strategy ?? "None";
  if (strategy !== "None" && strategy !== "Webhook") note(["spec", "conversion", "strategy"]);
  return { crd, unknown };
}

/** Why the server would refuse one of a schema's patterns, if it would. */
function badPattern(schema: JsonSchema): string | undefined {
  const { pattern, properties = {}, items, additionalProperties, not } = schema;
  try {
    if (pattern !== undefined) compilePattern(pattern);
  } catch (error) {
    return messageOf(error);
  }
  const branches = [schema.allOf, schema.anyOf, schema.oneOf].flat();
  const parts = [...Object.values(properties), items, additionalProperties, not, ...branches];
  return parts
    .map((part) => (typeof part === "object" ? badPattern(part) : undefined))
    .find(Boolean);
}

/** The CRDs in some inputs, by name. Each gets the conversion that a Kustomize patch beside it sets. */
export async function readDefinitions(inputs: readonly Input[]): Promise<Map<string, Definition>> {
  const whole: { manifest: Manifest; definition: Definition }[] = [];
  const patches: { patch: Manifest; file: string }[] = [];
  const kustomizations: string[] = [];
  // Each input stands as its own source, so that a manifest comes with the name of its file.
  const named = inputs.map((input) => ({ ...input, sources: [basename(input.name)] }));
  for await (const [manifest, [file = ""]] of manifestsOf(named, () => {})) {
    if (/^kustomization\.ya?ml$/.test(file)) kustomizations.push(stringifyJson(manifest.object));
    else if (isPatch(manifest)) patches.push({ patch: manifest, file });
    else if (manifest.object.kind === "CustomResourceDefinition")
      whole.push({ manifest, definition: definitionOf(manifest) });
  }

  const definitions = new Map<string, Definition>();
  for (const [name, copies] of groupBy(whole, ({ definition }) => definition.crd.metadata.name)) {
    // A v1 CRD replaces its v1beta1 copy.
    const current = copies.filter(
      (it) => it.manifest.object.apiVersion === it.definition.crd.apiVersion,
    );
    const [first, ...others] = current.length > 0 ? current : copies;
    const rival = others.find(
      (it) => !deepEqual(it.definition.crd.spec, first!.definition.crd.spec),
    );
    if (rival)
      throw disagreement(`the CRD ${name}`, first!.manifest.placeOf(), rival.manifest.placeOf());
    definitions.set(name, first!.definition);
  }

  // Kubebuilder writes a patch for every kind, and lists it in a comment until it is wanted.
  const isListed = (file: string): boolean =>
    kustomizations.length === 0 ||
    kustomizations.some((text) => text.includes(`"${file}"`) || text.includes(`/${file}"`));
  for (const { patch, file } of patches) {
    const { crd } = definitions.get(String(valueAt(patch.object, ["metadata", "name"]))) ?? {};
    // With no whole CRD to patch, it is a broken one, and reading it says what is missing.
    if (!crd) readCrd(patch);
    if (!isListed(file)) continue;
    const { conversion, ...rest }: Fields = isObject(patch.object.spec) ? patch.object.spec : {};
    if (!crd || Object.keys(rest).length > 0) {
      throw new InputError(
        `${patch.placeOf()}: this patch changes more than the conversion; compare the output of \`kubectl kustomize\``,
      );
    }
    if (isObject(conversion)) crd.spec.conversion = conversion;
  }
  return definitions;
}
