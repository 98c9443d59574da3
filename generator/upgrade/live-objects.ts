import type { Connection } from "../../runtime/client/connection.js";
import type { Crd } from "../../runtime/manifests/index.js";
import { keyOf } from "../../runtime/meta/keys.js";
import { isApiError } from "../../runtime/transport/api-error.js";
import { InputError } from "../../runtime/meta/reading/error.js";
import { objectClient, PAGE_SIZE } from "./cluster.js";
import { type Finding, isBreaking } from "./diff/finding.js";
import { faultsOf } from "./object-faults.js";

/** What a change would do to the objects that one version serves. */
export interface Survey {
  readonly version: string;
  checked: number;
  affected: number;
  /** The first of those affected, each with its faults. */
  readonly examples: string[];
}

const MOST_EXAMPLES = 20;
const MOST_FAULTS = 5;

/** Reads every object that a change puts at stake, a page at a time. */
export async function surveyObjects(
  connection: Connection,
  old: Crd,
  next: Crd,
  findings: readonly Finding[],
): Promise<Survey[]> {
  const { group, versions } = next.spec;
  const pairs = findings.filter(isBreaking).map((each) => each.versions);
  const kept = new Set<unknown>(versions.map(({ name }) => `${group}/${name}`));
  const served = old.spec.versions.filter(({ served }) => served);
  // Which versions an object's managedFields name shows at any version.
  const dropsVersion = old.spec.versions.some(({ name }) => !kept.has(`${group}/${name}`));
  const witness = dropsVersion && (served.find(({ storage }) => storage) ?? served[0]);

  const surveys: Survey[] = [];
  for (const from of served) {
    const targets = versions.filter(({ name }) =>
      pairs.some((pair) => pair?.[0] === from.name && pair[1] === name),
    );
    if (targets.length === 0 && from !== witness) continue;
    const survey: Survey = { version: from.name, checked: 0, affected: 0, examples: [] };
    surveys.push(survey);
    const objects = objectClient(connection, old, from.name).iterate({ pageSize: PAGE_SIZE });
    try {
      for await (const object of objects) {
        const faults = targets.flatMap((to) =>
          faultsOf(object, from, to).map((it) =>
            to.name === from.name ? it : `${it} in ${to.name}`,
          ),
        );
        const owners = from === witness ? (object.metadata.managedFields ?? []) : [];
        if (owners.some(({ apiVersion }) => !kept.has(apiVersion)))
          faults.push(
            "its managedFields name a removed version, so applies would fail: migrate first",
          );
        survey.checked++;
        if (faults.length === 0 || survey.affected++ >= MOST_EXAMPLES) continue;
        const more = faults.length > MOST_FAULTS ? "; and more" : "";
        survey.examples.push(`${keyOf(object)}: ${faults.slice(0, MOST_FAULTS).join("; ")}${more}`);
      }
    } catch (error) {
      // A failing converter may quote the object.
      if (!isApiError(error, "InternalError")) throw error;
      throw new InputError(
        `the server cannot list ${old.metadata.name} at ${from.name}; check its conversion webhook`,
      );
    }
  }
  return surveys;
}
