import type { Connection } from "../../client/connection.js";
import { checksum } from "../../meta/checksum.js";
import { apiVersionOf, type Resource } from "../../meta/resource.js";

/** What a cluster serves, as a chart sees it in `.Capabilities`. */
export interface Capabilities {
  readonly kubeVersion: string;
  /** Such as `apps/v1` and `apps/v1/Deployment`. */
  readonly apiVersions: readonly string[];
  /** Changes when either of them does. */
  readonly digest: string;
  readonly resources: readonly Resource[];
}

const FRESH_MS = 10_000;

/** Gives the cluster's capabilities, and asks for them at most once in a while, or when `sign` of them has changed. */
export function capabilitiesOf(connection: Connection): (sign: string) => Promise<Capabilities> {
  let known: Capabilities | undefined;
  let knownAt = -Infinity;
  let knownSign = "";
  return async (sign) => {
    if (known && sign === knownSign && performance.now() - knownAt < FRESH_MS) return known;
    const { discovery } = connection;
    const [{ gitVersion }, found] = await Promise.all([discovery.version(), discovery.resources()]);
    // A group that is down for a moment must not switch off the objects that depend on it.
    const down = known?.resources.filter((each) => found.unavailable.includes(apiVersionOf(each)));
    const resources = [...found.resources, ...(down ?? [])];
    const names = resources.flatMap((each) => [
      apiVersionOf(each),
      `${apiVersionOf(each)}/${each.kind}`,
    ]);
    const apiVersions = [...new Set([...names, ...found.unavailable])].sort();
    const digest = checksum(gitVersion, apiVersions);
    knownAt = performance.now();
    knownSign = sign;
    return (known = { kubeVersion: gitVersion, apiVersions, digest, resources });
  };
}
