import { InputError } from "../../runtime/manifests/index.js";
import { deepEqual, type Fields, getField } from "../../runtime/util/json.js";
import { apiVersionOf, qualifiedName } from "../../runtime/meta/resource.js";
import type { ApiResource } from "../model.js";

/** Each resource once. Throws `InputError` where two sources disagree, naming both. */
export function withoutRepeats(resources: readonly ApiResource[]): ApiResource[] {
  const byPlural = new Map<string, ApiResource>();
  const byKind = new Map<string, ApiResource>();
  for (const resource of resources) {
    const apiVersion = apiVersionOf(resource);
    const earlier = byPlural.get(`${apiVersion}/${resource.plural}`);
    if (earlier) {
      const [a, b] = [earlier, resource].map((each) => ({ origin: each.origin, value: [each] }));
      requireAgreement(qualifiedName(resource), a!, b!);
      continue;
    }
    byPlural.set(`${apiVersion}/${resource.plural}`, resource);
    // Resources of an extension server may share a kind; two CRDs may not.
    const rival = byKind.get(`${apiVersion}/${resource.kind}`);
    if (rival && (rival.custom || rival.schema.$ref !== resource.schema.$ref)) {
      throw new InputError(
        `the kind ${resource.kind} of ${apiVersion} is claimed by both ${rival.plural} in ` +
          `${rival.origin()} and ${resource.plural} in ${resource.origin()}; leave one out`,
      );
    }
    byKind.set(`${apiVersion}/${resource.kind}`, resource);
  }
  return [...byPlural.values()];
}

/** What one source says, and where. */
interface Account {
  readonly origin: () => string;
  readonly value: readonly ApiResource[];
}

/** Throws an `InputError` that names both sources unless they describe the same resources. */
export function requireAgreement(what: string, a: Account, b: Account): void {
  const byVersion = ({ value }: Account): Fields =>
    Object.fromEntries(
      value.map((resource) => [resource.version, { ...resource, origin: undefined }]),
    );
  const difference = firstDifference(byVersion(a), byVersion(b));
  if (difference)
    throw disagreement(what, a.origin(), `${b.origin()}, first at ${difference.join(".")}`);
}

/** The error for something that two places define differently. */
export function disagreement(what: string, one: string, other: string): InputError {
  return new InputError(`${what} is defined differently in ${one} and in ${other}; leave one out`);
}

function firstDifference(a: unknown, b: unknown): string[] | undefined {
  if (deepEqual(a, b)) return undefined;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return [];
  for (const key of Object.keys({ ...a, ...b })) {
    const below = firstDifference(getField(a as Fields, key), getField(b as Fields, key));
    if (below) return [key, ...below];
  }
  return [];
}
