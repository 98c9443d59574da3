import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { type Crd, parseManifests } from "../../runtime/manifests/index.js";
import { loadManifests } from "../../runtime/manifests/load.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import type { Fields } from "../../runtime/util/json.js";
import type { ImageChange } from "../scaffold/images.js";
import { layout } from "../scaffold/layout.js";
import { withoutServed } from "../scaffold/manifests/apis.js";
import { crdsOf, namespaceOf } from "../scaffold/manifests/index.js";
import { loadOperator } from "../scaffold/manifests/operator.js";
import { displayPath } from "../sources/inputs.js";
import { type Base, METADATA_FILES, readAnnotations, readBase, readMetadata } from "./base.js";
import { type Declarations, declarationsOf } from "./declarations.js";
import { managerPaths, placedIn } from "./manager.js";
import { type Finding, olmLayout } from "./model.js";

/** All that a project says which bears on its bundle. */
export interface Sources extends Declarations {
  /** Where Kustomize deploys it. OLM's user chooses another. */
  readonly namespace: string;
  /** All that `config/crds` holds. */
  readonly definitions: readonly Crd[];
  /** Those that the project installs: not a served kind's, and none if that is left to another project. */
  readonly crds: readonly Crd[];
  /** The Deployment and whatever else is written by hand, in `config/manager` and `config/olm`. */
  readonly objects: readonly UnknownObject[];
  /** What Kustomize would do to the images of those, in order. */
  readonly imageChanges: readonly ImageChange[];
  readonly samples: readonly UnknownObject[];
  readonly base: Base;
  readonly annotations: Readonly<Record<string, string>>;
  readonly metadata: ReadonlyMap<string, object>;
  readonly findings: readonly Finding[];
}

const OVERLAY = "config/default/kustomization.yaml";
/** The fields of a kustomization that are followed here, or that OLM has its own answer to. */
const PLAIN_FIELDS = ["apiVersion", "kind", "namespace", "resources", "images"];

const documentIn = (path: string): Fields =>
  parseManifests(readFileSync(path), displayPath(path))[0]?.object ?? {};

/** Reads a project. It runs `src/operator.ts`, and asks no cluster. */
export async function readSources(root: string): Promise<Sources> {
  const namespace = namespaceOf(root);
  const files = await crdsOf(root);
  const declarations = await declarationsOf(await loadOperator(root));
  const overlay = overlayOf(root);
  const installsCrds = !overlay || pathsIn(overlay).includes(join(layout.crds));
  const filesIn = (folder: string, ignore: string[]): string[] =>
    globSync("*.{yaml,yml,json}", { cwd: join(root, folder), ignore, absolute: true }).sort();
  const settings = [olmLayout.base, olmLayout.annotations].map((file) => basename(file));
  return {
    ...declarations,
    namespace,
    definitions: [...files.values()].flat(),
    crds: installsCrds ? [...withoutServed(files, declarations.apis).values()].flat() : [],
    objects: [
      ...(await loadManifests(...managerPaths(root))).map((each) => placedIn(namespace, each)),
      ...(await loadManifests(...filesIn(olmLayout.own, [...settings, ...METADATA_FILES]))),
    ],
    imageChanges: [documentIn(join(root, layout.manager)), overlay].flatMap(
      (kustomization) => (kustomization?.images ?? []) as ImageChange[],
    ),
    samples: await loadManifests(...filesIn(layout.samples, ["kustomization.*"])),
    base: readBase(root, declarations.name),
    annotations: readAnnotations(root, declarations.name),
    metadata: readMetadata(root, declarations.name),
    findings: leftToKustomize(root, overlay ?? {}),
  };
}

function overlayOf(root: string): Fields | undefined {
  return existsSync(join(root, OVERLAY)) ? documentIn(join(root, OVERLAY)) : undefined;
}

/** What the overlay is made of, as paths from the project's top folder. */
function pathsIn({ resources, components }: Fields): string[] {
  const entries = [resources ?? [], components ?? []].flat();
  return entries.map((entry) => join(dirname(OVERLAY), String(entry), "."));
}

/** Kustomize is not run, so what it would add or change must not go missing unnoticed. */
function leftToKustomize(root: string, overlay: Fields): Finding[] {
  const folder = dirname(layout.manager);

  const others = (fields: Fields): string[] =>
    Object.keys(fields).filter((name) => !PLAIN_FIELDS.includes(name));

  const known = [layout.crds, folder, layout.derived].map((each) => join(each));
  const inOverlay = [
    ...others(overlay).filter((name) => name !== "components"),
    ...pathsIn(overlay).filter((path) => !known.includes(path)),
  ];
  return [
    ...others(documentIn(join(root, layout.manager))).map((field) => ({
      problem: `${layout.manager} has ${field}, which the bundle would lack`,
      remedy: `write the result into the files in ${folder}, or move it to ${OVERLAY} if OLM's installation does not need it`,
    })),
    ...inOverlay.map((entry) => ({
      problem: `the bundle leaves out ${entry} of ${OVERLAY}`,
      remedy: `if OLM's installation needs it, write it into ${folder} or ${olmLayout.own}`,
      isWarning: true,
    })),
  ];
}
