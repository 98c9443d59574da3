import { describeField } from "../../runtime/manifests/crd.js";
import { toolSettings } from "../../runtime/manifests/files.js";
import {
  type Path,
  InputError,
  type Manifest,
  eachManifest,
  readCrd,
} from "../../runtime/manifests/index.js";
import { helmAction, unrenderedTemplate } from "../../runtime/meta/reading/parse.js";
import { type Fields, isObject } from "../../runtime/util/json.js";
import { type Api, type ApiResource, compareGroupVersions, groupBy } from "../model.js";
import { resourcesOfCrd } from "./crd.js";
import { displaySource, type Input } from "./inputs.js";
import { requireAgreement } from "./merge.js";
import { addOpenApi } from "./openapi.js";

/** Says what a run is doing. */
export type Progress = (activity: string) => void;

const downloadsAtOnce = 8;

/** What any part of a CRD or of an OpenAPI document is likely to say. */
const ownWords = /kind"?:\s*["']?CustomResourceDefinition|openAPIV3Schema|"openapi"/;

/** The manifests of each input in turn. Later inputs are fetched while an earlier one is parsed. */
export async function* manifestsOf(
  inputs: readonly Input[],
  progress: Progress,
  onTemplate?: (name: string) => void,
): AsyncIterable<[manifest: Manifest, sources: readonly string[]]> {
  for (let start = 0; start < inputs.length; start += downloadsAtOnce) {
    const batch = inputs.slice(start, start + downloadsAtOnce);
    progress(`Reading ${batch[0]!.name} (${start + 1} of ${inputs.length})`);
    const contents = await Promise.all(batch.map(({ read }) => read()));
    for (const [index, { name, sources, isIncidental }] of batch.entries()) {
      try {
        for (const manifest of eachManifest(contents[index]!, name)) yield [manifest, sources];
      } catch (error) {
        if (!isIncidental || !(error instanceof InputError)) throw error;
        const text = new TextDecoder().decode(contents[index]);
        // A file that is merely broken may have been a source, whose output would be removed.
        if (ownWords.test(text)) throw error;
        if (helmAction.test(text)) onTemplate?.(name);
        else if (!toolSettings.test(name)) throw error;
      }
    }
  }
}

const named = (sources: Iterable<string>): string => [...sources].map(displaySource).join(", ");

/** Whether a manifest is only part of a CRD, as Kustomize's patches are. */
export function isPatch({ object }: Manifest): boolean {
  const { group, names, versions, version }: Fields = isObject(object.spec) ? object.spec : {};
  const isWhole = group && isObject(names) && names.kind && (versions ?? version);
  return object.kind === "CustomResourceDefinition" && !isWhole;
}

/** What is kept of one CRD's manifest. */
interface ReadCrd {
  readonly name: string;
  readonly isLegacy: boolean;
  readonly origin: () => string;
  readonly value: ApiResource[];
}

/** Reads a CRD, and notes keywords that mean nothing, as they may be misspelt. */
function readWhole(manifest: Manifest, { notes }: Api): ReadCrd {
  const unknown: Path[] = [];
  // Those that start with x- are for other tools.
  const crd = readCrd(
    manifest,
    (path) => /^x-(?!kubernetes)/.test(String(path.at(-1))) || unknown.push(path),
  )!;
  const others = unknown.length > 1 ? `, like ${unknown.length - 1} more in this CRD` : "";
  if (unknown[0])
    notes.push(
      describeField(manifest, unknown[0], `is no keyword of CRDs and is ignored${others}`),
    );
  const { object, placeOf: origin } = manifest;
  const value = resourcesOfCrd(crd, origin).sort(compareGroupVersions);
  return { name: crd.metadata.name, isLegacy: object.apiVersion !== crd.apiVersion, origin, value };
}

/** Adds the resources of the CRDs in some inputs. Throws `InputError` if there is no CRD at all. */
export async function addCrdInputs(
  api: Api,
  inputs: readonly Input[],
  sources: readonly string[],
  progress: Progress,
): Promise<void> {
  const crds: ReadCrd[] = [];
  const patches: Manifest[] = [];
  const otherKinds = new Set<string>();
  const templates: string[] = [];
  const idle = new Set(sources);
  for await (const [manifest, givenBy] of manifestsOf(inputs, progress, (name) =>
    templates.push(name),
  )) {
    const { kind, openapi } = manifest.object;
    if (kind === "CustomResourceDefinition") for (const source of givenBy) idle.delete(source);
    if (isPatch(manifest)) patches.push(manifest);
    else if (kind === "CustomResourceDefinition") crds.push(readWhole(manifest, api));
    else if (typeof kind === "string") otherKinds.add(kind);
    else if (openapi) otherKinds.add("an OpenAPI document (use --openapi)");
  }
  const names = new Set<unknown>(crds.map(({ name }) => name));
  for (const patch of patches) {
    // With no whole CRD to patch, it is a broken one, and reading it says what is missing.
    if (!names.has((patch.object.metadata as Fields | undefined)?.name)) readCrd(patch);
  }
  if (templates.length > 0) {
    const first = `${templates[0]} ${unrenderedTemplate}`;
    if (crds.length === 0) throw new InputError(`no CRD found in ${named(sources)}, and ${first}`);
    const others = templates.length > 1 ? ` and ${templates.length - 1} more` : "";
    api.notes.push(`passed over Helm templates that hold no CRD: ${templates[0]}${others}`);
  }
  if (crds.length === 0) {
    const found = [...otherKinds].slice(0, 5).join(", ");
    throw new InputError(
      `no CRD found in ${named(sources)}${found && `, only ${found}`}; give YAML or JSON that holds a ` +
        "CustomResourceDefinition (for a Helm chart, `helm template --include-crds`)",
    );
  }
  if (idle.size > 0) api.notes.push(`no CRD found in ${named(idle)}`);
  for (const [name, copies] of groupBy(crds, ({ name }) => name)) {
    const first = copies.find(({ isLegacy }) => !isLegacy) ?? copies[0]!;
    for (const copy of copies) {
      // Projects ship a v1beta1 copy for old clusters, which cannot say all that the v1 one does.
      if (copy.isLegacy === first.isLegacy) requireAgreement(`the CRD ${name}`, first, copy);
      else
        api.notes.push(
          `the v1 CRD ${name} in ${first.origin()} replaces the v1beta1 one in ${copy.origin()}`,
        );
    }
    api.resources.push(...first.value);
  }
}

/** Adds what saved OpenAPI documents describe. Throws `InputError` if there is none among the inputs. */
export async function addOpenApiInputs(
  api: Api,
  inputs: readonly Input[],
  sources: readonly string[],
  progress: Progress,
): Promise<void> {
  const fix = "save one with `kubectl get --raw /openapi/v3/apis/GROUP/VERSION`";
  const documents: Manifest[] = [];
  const idle = new Set(sources);
  for await (const [manifest, givenBy] of manifestsOf(inputs, progress)) {
    if (manifest.object.swagger) {
      throw new InputError(
        `${manifest.placeOf()}: this is OpenAPI v2, which leaves out much of each schema; for v3, ${fix}`,
      );
    }
    if (!manifest.object.openapi) continue;
    documents.push(manifest);
    for (const source of givenBy) idle.delete(source);
  }
  const before = api.resources.length;
  addOpenApi(api, documents);
  if (api.resources.length === before) {
    throw new InputError(
      `no OpenAPI v3 document with a Kubernetes resource found in ${named(sources)}; ${fix}`,
    );
  }
  if (idle.size > 0) api.notes.push(`no OpenAPI v3 document found in ${named(idle)}`);
}
