import { InputError } from "../../runtime/meta/reading/error.js";
import { withConnection } from "../sources/connection.js";
import { breaks, type Comparison, diffCrds, formatComparisons } from "../upgrade/diff-crds.js";
import { lastTag } from "../upgrade/git.js";
import type { DiffFlags } from "./upgrade.js";

/** Runs `kubeloom diff-crds`. */
export async function runDiffCrds(sources: readonly string[], flags: DiffFlags): Promise<void> {
  const comparisons = await compare(sources, flags);
  if (!comparisons) return console.log("There is no earlier git tag, so nothing to compare with.");
  console.log(formatComparisons(comparisons));
  if (comparisons.some((each) => breaks(each) || (flags.strict && each.findings.length > 0)))
    process.exitCode = 1;
}

async function compare(
  sources: readonly string[],
  flags: DiffFlags,
): Promise<Comparison[] | undefined> {
  const hasBaseline = flags.cluster ?? flags.lastTag ?? flags.revision !== undefined;
  if (sources.length !== (hasBaseline ? 1 : 2)) {
    throw new InputError(
      "give OLD and NEW, or only NEW with --cluster, --last-tag or --revision; put a glob in quotes",
    );
  }
  if (!flags.cluster && (flags.kubeconfig ?? flags.context))
    throw new InputError("--kubeconfig and --context only go with --cluster");
  const [first, source] = [sources[0]!, sources.at(-1)!];
  if (!hasBaseline) return diffCrds({ source: first }, source);
  if (flags.cluster) {
    return withConnection(flags, process.cwd(), (cluster) => {
      console.log(`Comparing with the cluster at ${cluster.host}`);
      return diffCrds({ cluster }, source);
    });
  }
  const revision = flags.revision ?? (await lastTag(source));
  if (revision === undefined) return undefined;
  console.log(`Comparing with ${revision}`);
  return diffCrds({ revision }, source);
}
