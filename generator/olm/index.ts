import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import semver from "semver";
import { globSync } from "tinyglobby";
import { type Crd, InputError, parseManifests } from "../../runtime/manifests/index.js";
import { formatFile } from "../emit/format.js";
import { headerOf, isGenerated } from "../output/previous.js";
import { applyChanges, planChanges } from "../output/writer.js";
import { findRoot } from "../scaffold/layout.js";
import { displayPath } from "../sources/inputs.js";
import { definitionOf } from "../upgrade/definition.js";
import { starterOf } from "./base.js";
import { csvName, deriveBundle, type Release } from "./derive.js";
import { bundleFiles, CRD_ENDING, CSV_ENDING } from "./files.js";
import { type Bundle, bundleKey, type Csv, type Finding, modesOf, olmLayout } from "./model.js";
import { readSources, type Sources } from "./sources.js";
import { upgradeFindings } from "./upgrade.js";
import { validateBundle } from "./validate.js";

/** The flags of `kubeloom bundle`. */
export interface BundleOptions extends Omit<Release, "replaces"> {
  /** A version or a ClusterServiceVersion's name, or false for none. By default, the one in `bundle/`. */
  readonly replaces?: string | false | undefined;
  readonly check?: boolean | undefined;
}

const sentenceOf = ({ problem, remedy }: Finding): string => `${problem}; ${remedy}`;

/** Runs `kubeloom bundle` in a project, and returns what to tell the user. */
export async function writeBundle(cwd: string, options: BundleOptions): Promise<string> {
  const root = findRoot(cwd);
  const folder = join(root, olmLayout.bundle);
  const previous = previousFiles(folder);
  const sources = await readSources(root);
  const last = lastCsv(folder, previous);
  const bundle = deriveBundle(sources, releaseOf(sources, options, last));
  const findings = validateBundle(bundle);
  if (last && bundle.csv.spec.replaces === last.metadata.name)
    findings.push(...upgradeFindings(last.metadata.name, lastCrds(folder, previous), bundle.crds));
  const faults = findings.filter(({ isWarning }) => !isWarning);
  if (faults.length > 0) throw new InputError(faults.map(sentenceOf).join("\n"));

  const files = new Map<string, string>();
  for (const [name, body] of bundleFiles(bundle)) {
    const text = `${headerOf(name)}\n\n${body}`;
    files.set(name, name.endsWith(".yaml") ? await formatFile(join(folder, name), text) : text);
  }
  const changes = planChanges({ folder, files, previous });
  if (options.check) {
    if (changes.length === 0) return "The bundle is up to date";
    const paths = changes.map(({ path }) => displayPath(path)).join(", ");
    throw new InputError(`out of date: ${paths}; run this without --check`);
  }
  applyChanges(changes);
  return [
    ...summaryOf(bundle, folder),
    ...writeStarters(root, sources.name).map(
      (path) => `created ${displayPath(path)}, which is yours to edit`,
    ),
    ...findings.map((finding) => `note: ${sentenceOf(finding)}`),
  ].join("\n");
}

/** The files of the last bundle. Any other would be shipped unchecked, so it is refused. */
function previousFiles(folder: string): string[] {
  const files = globSync(["Dockerfile", "{manifests,metadata}/**"], { cwd: folder });
  const foreign = files.find(
    (file) => !isGenerated(file, readFileSync(join(folder, file), "utf8")),
  );
  if (!foreign) return files;
  throw new InputError(
    `${displayPath(join(folder, foreign))} was not written by \`kubeloom bundle\`; what you add by hand belongs in ${olmLayout.own}`,
  );
}

function lastCsv(folder: string, files: readonly string[]): Csv | undefined {
  const file = files.find((each) => each.endsWith(CSV_ENDING));
  if (!file) return undefined;
  const path = join(folder, file);
  const csv = parseManifests(readFileSync(path), displayPath(path))[0]?.object as
    Partial<Csv> | undefined;
  if (csv?.metadata?.name && semver.valid(csv.spec?.version)) return csv as Csv;
  throw new InputError(
    `${displayPath(path)} has lost its name or version; restore it, or remove it`,
  );
}

function lastCrds(folder: string, files: readonly string[]): Crd[] {
  return files
    .filter((file) => file.endsWith(CRD_ENDING))
    .map((file) => join(folder, file))
    .flatMap((path) => parseManifests(readFileSync(path), displayPath(path)))
    .map((manifest) => definitionOf(manifest).crd);
}

/** A release upgrades the last one. Written again, it keeps its place in the order of upgrades. */
function releaseOf(sources: Sources, options: BundleOptions, last: Csv | undefined): Release {
  const { name: operator, base } = sources;
  const version = semver.valid(options.version);
  if (!version || options.version.includes("+"))
    throw new InputError(
      `--version must be like 0.1.0 or 1.0.0-rc.1, not ${JSON.stringify(options.version)}`,
    );
  const same = last?.spec.version === version ? last : undefined;
  const release = {
    ...options,
    version,
    skipRange:
      options.skipRange ??
      base.metadata.annotations?.["olm.skipRange"] ??
      same?.metadata.annotations?.["olm.skipRange"],
  };
  const given = options.replaces ?? (same ? same.spec.replaces : last?.metadata.name);
  // An empty flag is more likely a variable that a script left unset than a wish to cut the upgrade path.
  if (given === undefined || given === false) return { ...release, replaces: undefined };
  const replaced =
    semver.valid(given) ?? semver.valid(given.replace(/^.*?\.v(?=\d+\.\d+\.\d)/, ""));
  if (!replaced)
    throw new InputError(
      `--replaces must be like 0.1.0 or ${csvName(operator, "0.1.0")}, not ${JSON.stringify(given)}`,
    );
  if (semver.gte(replaced, version))
    throw new InputError(
      `${version} cannot replace ${replaced}; name an earlier release with --replaces, or give --no-replaces`,
    );
  return { ...release, replaces: semver.valid(given) ? csvName(operator, replaced) : given };
}

function writeStarters(root: string, operator: string): string[] {
  mkdirSync(join(root, olmLayout.own), { recursive: true });
  return [olmLayout.base, olmLayout.annotations].flatMap((file) => {
    const path = join(root, file);
    if (existsSync(path)) return [];
    writeFileSync(path, starterOf(file, operator), { flag: "wx" });
    return path;
  });
}

function summaryOf({ csv, annotations }: Bundle, folder: string): string[] {
  const skipRange = csv.metadata.annotations["olm.skipRange"];
  return [
    `Wrote ${csv.metadata.name} into ${displayPath(folder)}.`,
    `  replaces       ${csv.spec.replaces ?? "nothing"}${skipRange ? `, and skips ${skipRange}` : ""}`,
    `  channels       ${annotations[bundleKey("channels")]}`,
    `  install modes  ${modesOf(csv).join(", ")}`,
  ];
}
