import type { Crd } from "../../runtime/manifests/index.js";
import type { Finding } from "./model.js";

/**
 * The changes to CRDs that an apiserver refuses whatever objects it has, so that no installation of
 * the last release could be upgraded. `diff-crds` judges the others.
 */
export function* upgradeFindings(
  release: string,
  before: readonly Crd[],
  after: readonly Crd[],
): Iterable<Finding> {
  for (const { metadata, spec: old } of before) {
    const { name } = metadata;
    const next = after.find((crd) => crd.metadata.name === name)?.spec;
    if (!next) continue;
    const blocked = `so ${release} could not be upgraded`;
    const otherwise = "if that release was never published, give --replaces or --no-replaces";
    if (old.scope !== next.scope || old.names.kind !== next.names.kind) {
      yield {
        problem: `${name} changes its scope or its kind, ${blocked}`,
        remedy: `keep both, or define a new kind; ${otherwise}`,
      };
    }
    const stored = old.versions.find(({ storage }) => storage)?.name;
    if (stored && !next.versions.some((version) => version.name === stored)) {
      yield {
        problem: `${name} loses ${stored}, at which its objects are stored, ${blocked}`,
        remedy: `first release another storage version beside it; ${otherwise}`,
      };
    }
  }
}
