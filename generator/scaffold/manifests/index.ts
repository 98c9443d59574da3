import { existsSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import {
  type Crd,
  findManifestFiles,
  InputError,
  type Manifest,
  parseManifests,
  readCrd,
} from "../../../runtime/manifests/index.js";
import { dnsLabel } from "../../../runtime/meta/names.js";
import { formatFile } from "../../emit/format.js";
import { headerOf, isGenerated, previousCrds } from "../../output/previous.js";
import { applyChanges, type Change, type Output, planChanges } from "../../output/writer.js";
import { displayPath } from "../../sources/inputs.js";
import { findRoot, layout } from "../layout.js";
import { withoutServed } from "./apis.js";
import { chartTemplates, templateNames } from "./helm.js";
import { componentFiles, componentNames, kustomizationOf } from "./kustomize.js";
import { loadOperator, needsOf } from "./operator.js";
import {
  checkCertificateIsKept,
  checkChartNamesCertificate,
  checkServerMatches,
} from "./wiring.js";

const read = (path: string): Manifest[] => parseManifests(readFileSync(path), displayPath(path));

/** Runs `kubeloom manifests` in a project, and returns what to tell the user. */
export async function updateManifests(cwd: string, check = false): Promise<string> {
  const changes = await planManifests(findRoot(cwd));
  const paths = changes.map(({ path }) => displayPath(path)).join(", ");
  if (changes.length === 0) return "The manifests are up to date";
  if (check) throw new InputError(`out of date: ${paths}; run \`npm run codegen\``);
  applyChanges(changes);
  return `Updated ${paths}`;
}

/** The files of a project that `kubeloom manifests` would change. */
export async function planManifests(root: string): Promise<Change[]> {
  return (await outputsOf(root)).flatMap(planChanges);
}

async function outputsOf(root: string): Promise<Output[]> {
  const namespace = namespaceOf(root);
  const found = await crdsOf(root);
  const declared = await loadOperator(root);
  checkServerMatches(root, declared.apis);
  const crds = withoutServed(found, declared.apis);
  const needs = await needsOf(declared, namespace);
  if (needs.certificate) checkCertificateIsKept(root);
  const component = componentFiles(declared, needs, namespace);
  const listing = new Map([["kustomization.yaml", kustomizationOf([...crds.keys()])]]);
  const outputs = [
    await formatted(output(join(root, layout.derived), component, componentNames)),
    await formatted(output(join(root, layout.crds), listing, [])),
  ];
  const chart = join(root, layout.chart);
  if (!existsSync(join(chart, "Chart.yaml"))) return outputs;
  if (needs.certificate) checkChartNamesCertificate(root, declared.operator.name);
  const templates = await chartTemplates(declared, [...crds.values()].flat(), namespace);
  return [
    ...outputs,
    // Helm would install a copy from there first, and then refuse the template.
    output(join(chart, "crds"), new Map(), previousCrds(join(chart, "crds"))),
    output(join(chart, "templates/generated"), templates, templateNames),
  ];
}

/** What a folder should hold. Of the names in `former`, those that are ours go unless they are needed. */
function output(folder: string, bodies: Map<string, string>, former: readonly string[]): Output {
  const isOurs = (name: string): boolean =>
    existsSync(join(folder, name)) && isGenerated(name, readFileSync(join(folder, name), "utf8"));
  const files = new Map([...bodies].map(([name, body]) => [name, `${headerOf(name)}\n\n${body}`]));
  return { folder, files, previous: former.filter(isOurs) };
}

async function formatted({ folder, files, previous }: Output): Promise<Output> {
  const result = new Map<string, string>();
  for (const [name, text] of files) result.set(name, await formatFile(join(folder, name), text));
  return { folder, files: result, previous };
}

/** The namespace that a project deploys its operator to. */
export function namespaceOf(root: string): string {
  const path = join(root, layout.manager);
  const namespace = existsSync(path) ? read(path)[0]?.object.namespace : undefined;
  if (typeof namespace === "string" && dnsLabel(namespace).length === 0) return namespace;
  throw new InputError(
    `${displayPath(path)} must name the operator's namespace, as in \`namespace: shop-system\``,
  );
}

/** The CRDs that the project deploys, by their files' paths within their folder. */
export async function crdsOf(root: string): Promise<Map<string, Crd[]>> {
  const folder = join(root, layout.crds);
  if (!existsSync(folder))
    throw new InputError(`there is no ${displayPath(folder)}; run \`npm run codegen\``);
  const entries = (await findManifestFiles(folder)).map((path): [string, Crd[]] => [
    relative(folder, path).replaceAll("\\", "/"),
    read(path).flatMap((manifest) => readCrd(manifest) ?? []),
  ]);
  return new Map(entries.filter(([, crds]) => crds.length > 0));
}
