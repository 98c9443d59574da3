import type { UnknownObject } from "../../meta/object.js";
import { qualifiedName, type Resource } from "../../meta/resource.js";
import { checkOptions } from "../../util/options.js";
import { nextStatus, type Outcome } from "./status.js";

/** Chooses workloads, present and future, by the values that they must have. */
export interface WorkloadMatch {
  /** A descriptor, or a plural such as `statefulsets`. */
  readonly resource?: Resource | string | undefined;
  /** Only those in this namespace. */
  readonly namespace?: string | undefined;
  /** Only those of this name. */
  readonly name?: string | undefined;
}

/** Decides how workloads fare. Each call resolves once those that exist show it, and the latest match counts. */
export interface Workloads {
  /** No more of their pods become ready, and their Jobs keep running. */
  hold(match?: WorkloadMatch): Promise<void>;
  /** None of their pods is ready. A Deployment passes its deadline, and a Job that has not ended fails. */
  fail(match?: WorkloadMatch): Promise<void>;
  /** They become ready, and their Jobs that have not ended complete. */
  release(match?: WorkloadMatch): Promise<void>;
}

/** The kinds that are simulated. */
export const WORKLOADS: readonly Resource[] = [
  ["apps", "Deployment"] as const,
  ["apps", "StatefulSet"] as const,
  ["apps", "DaemonSet"] as const,
  ["batch", "Job"] as const,
].map(([group, kind]) => ({
  group,
  version: "v1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  scope: "Namespaced",
  subresources: ["status"],
}));

/** Gives a new status to the workloads of a resource that exist and pass a test. */
export type Revisit = (
  resource: Resource,
  test: (object: UnknownObject) => boolean,
) => Promise<void>;

/** The choices of a test, and the status that follows from them. A fake and a real server share it. */
export class Simulation implements Workloads {
  readonly #choices: { matches: (object: UnknownObject) => boolean; outcome: Outcome }[] = [];
  readonly #revisit: Revisit;

  constructor(revisit: Revisit) {
    this.#revisit = revisit;
  }

  readonly hold = (match?: WorkloadMatch): Promise<void> => this.#choose("hold", match);
  readonly fail = (match?: WorkloadMatch): Promise<void> => this.#choose("fail", match);
  readonly release = (match?: WorkloadMatch): Promise<void> => this.#choose("succeed", match);

  /** The status to write, if any. */
  statusOf(object: UnknownObject): object | undefined {
    const choice = this.#choices.findLast(({ matches }) => matches(object));
    return nextStatus(object, choice?.outcome ?? "succeed");
  }

  async #choose(outcome: Outcome, match: WorkloadMatch = {}): Promise<void> {
    checkOptions("A match of workloads", match, { resource: true, namespace: true, name: true });
    const { resource, namespace, name } = match;
    const wanted = typeof resource === "object" ? qualifiedName(resource) : resource;
    const resources = WORKLOADS.filter(
      (each) => wanted === undefined || wanted === each.plural || wanted === qualifiedName(each),
    );
    if (resources.length === 0) {
      const known = WORKLOADS.map(({ plural }) => plural).join(", ");
      throw new TypeError(`${wanted} are not simulated as workloads. These are: ${known}`);
    }
    const matches = ({ kind, metadata }: UnknownObject): boolean =>
      resources.some((each) => each.kind === kind) &&
      (namespace ?? metadata.namespace) === metadata.namespace &&
      (name ?? metadata.name) === metadata.name;
    this.#choices.push({ matches, outcome });
    await Promise.all(resources.map((each) => this.#revisit(each, matches)));
  }
}

/** What stands in for `Workloads` where they were not asked for. */
export function noWorkloads(owner: string): Workloads {
  const refuse = (): Promise<never> =>
    Promise.reject(new TypeError(`Workloads are not simulated: give ${owner} \`workloads: true\``));
  return { hold: refuse, fail: refuse, release: refuse };
}
