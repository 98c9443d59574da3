import type { Finding } from "../olm/model.js";

/** The checks of a bundle, under the names that Operator SDK's scorecard gives them. */
export const BUNDLE_CHECKS = [
  "basic-check-spec",
  "olm-bundle-validation",
  "olm-crds-have-validation",
  "olm-crds-have-resources",
  "olm-spec-descriptors",
  "olm-status-descriptors",
] as const;

/** The checks for which the operator is run. */
export const BEHAVIOUR_CHECKS = [
  "operator-runs",
  "has-permissions",
  "samples-ready",
  "stops-writing",
  "repairs-children",
  "deletion-finishes",
] as const;

/** All checks, in the order of the report. */
export const CHECKS = [...BUNDLE_CHECKS, ...BEHAVIOUR_CHECKS] as const;

/** The name of a check. */
export type Check = (typeof CHECKS)[number];

/** What a check found, or why it was not made. */
export type Outcome = { readonly findings: readonly Finding[] } | { readonly skipped: string };

/** A check and its outcome. */
export type Result = { readonly check: Check } & Outcome;
