import type { LabelSelector, UnknownObject } from "../meta/object.js";
import type { Resource } from "../meta/resource.js";
import type { DeepReadonly } from "../meta/views.js";
import type { Operation, RawHandler } from "./review.js";

/** Which requests the apiserver sends to a webhook. */
export interface AdmissionRule {
  /** The API groups. The core group is `""`, and `*` is all. */
  readonly apiGroups: readonly string[];
  /** The versions, or `*`. */
  readonly apiVersions: readonly string[];
  /** Plurals, each perhaps with a subresource: `pods`, `pods/exec`, `*`. */
  readonly resources: readonly string[];
  /** The operations, or `*`. */
  readonly operations: readonly (Operation | "*")[];
  /** Only resources of this scope. Both by default. */
  readonly scope?: "Cluster" | "Namespaced" | "*";
}

/** The fields of a webhook's configuration that are the author's choice. */
export interface AdmissionSettings {
  /** What happens when the webhook cannot be reached. `Fail` by default. */
  readonly failurePolicy?: "Fail" | "Ignore";
  /** `Equivalent`, the default, also sends writes of other versions, converted to this one. */
  readonly matchPolicy?: "Equivalent" | "Exact";
  /** `None` by default. `NoneOnDryRun` says that the handler has some, and obeys `request.dryRun`. */
  readonly sideEffects?: "None" | "NoneOnDryRun";
  /** How long the apiserver waits: 1 to 30, and 10 by default. The handler gets 90% of that. */
  readonly timeoutSeconds?: number;
  /** Only requests in namespaces whose labels match. */
  readonly namespaceSelector?: DeepReadonly<LabelSelector>;
  /** Only requests whose old or new object has labels that match. */
  readonly objectSelector?: DeepReadonly<LabelSelector>;
  /** CEL expressions that must all hold for a request to be sent. */
  readonly matchConditions?: readonly { readonly name: string; readonly expression: string }[];
}

/** The one setting that only a mutating webhook has. */
export interface MutatingSettings {
  /** `IfNeeded` runs the handler again when a later webhook changes the object. */
  readonly reinvocationPolicy?: "Never" | "IfNeeded";
}

/** An admission webhook, as it is served and configured. */
export interface AdmissionHook {
  readonly type: "admission";
  /** Its name in the configuration, and its path after the slash. */
  readonly name: string;
  readonly mutating: boolean;
  readonly rules: readonly AdmissionRule[];
  readonly settings: AdmissionSettings & MutatingSettings & { readonly timeoutSeconds: number };
  readonly reviewFinalizerRemoval: boolean;
  readonly handle: RawHandler;
}

/** A converter, with its types forgotten. */
export type Converter = (object: UnknownObject) => unknown;

/** The conversion webhook of one kind. */
export interface ConversionHook {
  readonly type: "conversion";
  /** Its path after the slash. */
  readonly name: string;
  readonly hub: Resource;
  /** By `apiVersion`. */
  readonly spokes: ReadonlyMap<string, { readonly toHub: Converter; readonly fromHub: Converter }>;
}

/** A webhook of either sort. */
export type Hook = AdmissionHook | ConversionHook;

/** Whether a rule names a resource, which may be a subresource such as `pods/status`. */
export function namesResource(rule: AdmissionRule, group: string, resource: string): boolean {
  const [plural, below = ""] = resource.split("/");
  const fits = (pattern: string, value: string | undefined): boolean =>
    pattern === "*" || pattern === value;
  return (
    rule.apiGroups.some((pattern) => fits(pattern, group)) &&
    rule.resources.some((pattern) => {
      const [first = "", second = ""] = pattern.split("/");
      return fits(first, plural) && fits(second, below);
    })
  );
}
