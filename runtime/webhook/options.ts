import type { OptionNames } from "../util/options.js";
import type { AdmissionRule, AdmissionSettings, MutatingSettings } from "./hooks.js";

/** What every admission webhook can be told. */
export interface AdmissionOptions extends AdmissionSettings {
  /** Also run for an update that does nothing but remove finalizers. By default that is allowed unseen. */
  readonly reviewFinalizerRemoval?: boolean;
}

/** Options of `validate`. */
export interface ValidateOptions extends AdmissionOptions {
  /** A DNS name of three labels or more. By default, like `validate.v1.deployments.apps`. */
  readonly name?: string;
  /** Also run for these subresources, whose body must be the whole object (`status`, `resize`). */
  readonly subresources?: readonly string[];
}

/** Options of `default`. */
export interface DefaultOptions extends ValidateOptions, MutatingSettings {}

/** Options of `raw`. */
export interface RawOptions extends AdmissionOptions, MutatingSettings {
  /** A DNS name of three labels or more. */
  readonly name: string;
  /** Which requests it gets. */
  readonly rules: readonly AdmissionRule[];
  /** Lets the handler edit the object. */
  readonly mutating?: boolean;
}

const COMMON: OptionNames<AdmissionOptions & MutatingSettings & { name: string }> = {
  name: true,
  failurePolicy: true,
  matchPolicy: true,
  sideEffects: true,
  timeoutSeconds: true,
  namespaceSelector: true,
  objectSelector: true,
  matchConditions: true,
  reinvocationPolicy: true,
  reviewFinalizerRemoval: true,
};

/** Those of `validate` too, where a `reinvocationPolicy` gets a message of its own. */
export const TYPED_OPTIONS: OptionNames<DefaultOptions> = { ...COMMON, subresources: true };

export const RAW_OPTIONS: OptionNames<RawOptions> = { ...COMMON, rules: true, mutating: true };

export const RULE_FIELDS: OptionNames<AdmissionRule> = {
  apiGroups: true,
  apiVersions: true,
  resources: true,
  operations: true,
  scope: true,
};
