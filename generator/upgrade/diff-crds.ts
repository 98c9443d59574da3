import type { Connection } from "../../runtime/client/connection.js";
import { InputError } from "../../runtime/manifests/index.js";
import { displaySource, findInputs } from "../sources/inputs.js";
import { findDefinition } from "./cluster.js";
import { type Definition, readDefinitions } from "./definition.js";
import { compareCrds } from "./diff/crds.js";
import { type Finding, isBreaking } from "./diff/finding.js";
import { inputsAt } from "./git.js";
import { type Survey, surveyObjects } from "./live-objects.js";
import { printable } from "./printable.js";

/** Where the old CRDs are: in files, in a cluster, or where the new ones are, at a git revision. */
export type Baseline =
  { readonly source: string } | { readonly cluster: Connection } | { readonly revision: string };

/** What becomes of one CRD. */
export interface Comparison {
  readonly name: string;
  readonly isNew: boolean;
  readonly findings: readonly Finding[];
  readonly surveys: readonly Survey[];
}

const REMOVED: Finding = {
  effect: "altered",
  path: "",
  change: "the CRD is removed, and deleting it deletes its objects",
  remedy: "keep it; if its group or plural changed, copy the objects to the new kind first",
};

async function definitionsIn(source: string): Promise<Map<string, Definition>> {
  const definitions = await readDefinitions(await findInputs([source], process.cwd()));
  if (definitions.size === 0) throw new InputError(`no CRD found in ${displaySource(source)}`);
  return definitions;
}

async function definitionsAt(revision: string, source: string): Promise<Map<string, Definition>> {
  const inputs = await inputsAt(revision, source);
  if (inputs.length > 0) return readDefinitions(inputs);
  // It may have moved, or git may ignore it. To call every CRD new would then pass any change.
  throw new InputError(
    `git has no manifests in ${source} at ${revision}; if they were elsewhere, check them out and give them as OLD`,
  );
}

/** Compares the CRDs in a file, a folder, a glob or a URL with their earlier selves. */
export async function diffCrds(baseline: Baseline, source: string): Promise<Comparison[]> {
  const next = await definitionsIn(source);
  let old = new Map<string, Definition | undefined>();
  if ("source" in baseline) old = await definitionsIn(baseline.source);
  else if ("revision" in baseline) old = await definitionsAt(baseline.revision, source);
  else for (const name of next.keys()) old.set(name, await findDefinition(baseline.cluster, name));

  const comparisons: Comparison[] = [];
  for (const name of [...new Set([...old.keys(), ...next.keys()])].sort()) {
    const [was, is] = [old.get(name), next.get(name)];
    const findings = !was ? [] : is ? compareCrds(was, is) : [REMOVED];
    const surveys =
      was && is && "cluster" in baseline
        ? await surveyObjects(baseline.cluster, was.crd, is.crd, findings)
        : [];
    comparisons.push({ name, isNew: !was, findings, surveys });
  }
  return comparisons;
}

/** Whether a comparison found a breaking change or an object that would suffer. */
export function breaks({ findings, surveys }: Comparison): boolean {
  return findings.some(isBreaking) || surveys.some(({ affected }) => affected > 0);
}

/** The comparisons as the command prints them. */
export function formatComparisons(comparisons: readonly Comparison[]): string {
  const lines = comparisons.flatMap((comparison) => {
    const { name, isNew, findings, surveys } = comparison;
    const passes = findings.length > 0 ? "passes, with warnings" : "safe";
    const verdict = isNew ? "new" : breaks(comparison) ? "BREAKING" : passes;
    return [
      `${name}: ${verdict}`,
      ...findings
        .toSorted((a, b) => Number(isBreaking(b)) - Number(isBreaking(a)))
        .flatMap(formatFinding),
      ...surveys.flatMap(({ version, checked, affected, examples }) => [
        `  live objects at ${version}: ${affected} of ${checked} would be invalid or change`,
        ...examples.map((example) => `    ${example}`),
        ...(affected > examples.length ? [`    and ${affected - examples.length} more`] : []),
      ]),
    ];
  });
  return printable(lines);
}

function formatFinding(finding: Finding): string[] {
  const { versions, path, change, remedy } = finding;
  const place = [[...new Set(versions)].join(" to "), path].filter(Boolean).join(" ");
  const level = isBreaking(finding) ? "breaking" : "warning ";
  return [`  ${level}  ${place && `${place}: `}${change}`, `            Remedy: ${remedy}.`];
}
