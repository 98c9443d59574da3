import { dnsLabel, dnsSubdomain, qualifiedName } from "../../../../meta/names.js";
import {
  alwaysNamed,
  each,
  fields,
  immutable,
  labelSelector,
  maxBytes,
  maxItems,
  nonNegative,
  oneOf,
  required,
  requiredBecause,
  unique,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf, seenAs } from "../../../../schema/rules/rules.js";
import type { Fields } from "../../../../util/json.js";
import { containersIn, meansTheSame, without } from "./pods/common.js";
import { withoutPlacement } from "./pods/updates.js";
import { isTimeZone, scheduleFault } from "./schedule.js";
import { selects, selectsOwnPods } from "./workloads.js";

/** The labels by which a Job knows its pods. */
export function jobLabels(name: string, uid: string): Record<string, string> {
  return {
    "batch.kubernetes.io/controller-uid": uid,
    "batch.kubernetes.io/job-name": name,
    "controller-uid": uid,
    "job-name": name,
  };
}

const isIndexed = (spec: Field): boolean => spec.at("completionMode").text === "Indexed";
const validValues = (...values: string[]): string =>
  `valid values: [${values.map((each) => `"${each}"`).join(" ")}]`;

const needsIndexes: Check = (field) =>
  field.isSet &&
  /^(NonIndexed)?$/.test(field.parent.at("completionMode").text) &&
  field.invalid("requires indexed completion mode");

const indexLimits: Check = (spec) => {
  const [completions, parallelism, failures] = [
    spec.at("completions"),
    spec.at("parallelism"),
    spec.at("maxFailedIndexes"),
  ];
  const atMost = (field: Field, limit: number, why = ""): unknown =>
    field.number > limit && field.invalid(`must be less than or equal to ${limit}${why}`);
  requiredBecause("when completion mode is Indexed")(completions);
  atMost(parallelism, 100_000, " when completion mode is Indexed");
  atMost(failures, 100_000);
  if (completions.isSet && failures.isSet && failures.number > completions.number)
    failures.invalid("must be less than or equal to completions");
  if (completions.number <= 100_000 || !spec.at("backoffLimitPerIndex").isSet) return;
  requiredBecause("must be specified when completions is above 100000")(failures);
  for (const field of [parallelism, failures])
    atMost(
      field,
      10_000,
      " when completions are above 100000 and used with backoff limit per index",
    );
};

const podsEnd: Check = (spec) => {
  const policy = spec.at("template", "spec", "restartPolicy");
  if (policy.text === "Always")
    policy.holding(undefined).required('valid values: "OnFailure", "Never"');
  else if (policy.text !== "Never" && policy.text !== "OnFailure")
    policy.unsupported(["OnFailure", "Never"]);
  else if (policy.text !== "Never" && spec.at("podFailurePolicy").isSet)
    policy.invalid('only "Never" is supported when podFailurePolicy is specified');
};

const controllerName: Check = (name) => {
  if (name.value === undefined) return;
  const [, domain, path = ""] = /^([^/]+)\/(.+)$/s.exec(name.text) ?? [];
  if (!name.isSet) name.required();
  else if (!domain) name.invalid('must be a domain-prefixed path (such as "acme.io/foo")');
  else {
    alwaysNamed(dnsSubdomain)(name.holding(domain));
    if (!/^[\w/\-.~%!$&'()*+,;=:]+$/.test(path)) name.invalid("Invalid path", path);
  }
};

/** How many indexes a text such as `1,3-5` names, or why it is wrong. */
function countIndexes(text: string, completions: number): number | string {
  let [count, previous] = [0, -1];
  for (const range of text ? text.split(",") : []) {
    const ends = range.split("-");
    const bad = ends.find((end) => !/^\+?\d+$/.test(end));
    const [first = 0, last = first] = ends.map(Number);
    if (ends.length > 2)
      return `the fragment "${range}" violates the requirement that an index interval can have at most two parts separated by '-'`;
    if (bad !== undefined) return `cannot convert string to integer for index: "${bad}"`;
    if (Math.max(first, last) >= completions)
      return `too large index: "${first >= completions ? first : last}"`;
    if (ends.length === 2 && first >= last)
      return `non-increasing order, previous: ${first}, current: ${last}`;
    if (first <= previous) return `non-increasing order, previous: ${previous}, current: ${first}`;
    [count, previous] = [count + last - first + 1, last];
  }
  return count;
}

const successRule: Check = (rule) => {
  const [count, indexes] = [rule.at("succeededCount"), rule.at("succeededIndexes")];
  const completions = rule.parent.parent.parent.at("completions").number;
  const named = countIndexes(indexes.text, completions);
  if (rule.keys.length === 0)
    rule.required("at least one of succeededCount or succeededIndexes must be specified");
  if (typeof named === "string") indexes.invalid(`error parsing succeededIndexes: ${named}`);
  nonNegative(count);
  if (count.isSet && count.number > completions)
    count.invalid(
      `must be less than or equal to ${completions} (the number of specified completions)`,
    );
  if (indexes.value !== undefined && count.number > (Number(named) || 0))
    count.invalid(
      `must be less than or equal to ${Number(named) || 0} (the number of indexes in the specified succeededIndexes field)`,
    );
};

const generatedSelector: Check = (job) => {
  const selector = job.at("spec", "selector");
  if (job.at("spec", "manualSelector").value || !selector.isSet) return;
  const expected = jobLabels(job.at("metadata", "name").text, job.at("metadata", "uid").text);
  const labels = job.at("spec", "template", "metadata", "labels");
  for (const [key, value] of Object.entries(expected)) {
    const label = labels.key(key);
    if (label.value === undefined) label.required(`must be '${value}'`);
    else if (label.value !== value) labels.key(key).invalid(`must be '${value}'`, labels.value);
  }
  if (selects(selector, expected) === false) selector.invalid("`selector` not auto-generated");
};

const indexFitsHostname: Check = (job) => {
  const [name, completions] = [job.at("metadata", "name"), job.at("spec", "completions").number];
  const last = `${name.text}-${completions - 1}`;
  if (isIndexed(job.at("spec")) && completions > 0 && dnsLabel(last).length > 0)
    name.invalid(`will not able to create pod with invalid DNS label: ${last}`);
};

/** A Job that is suspended and has never started can still be told where to run. */
const templateUpdate: Check = (template) => {
  if (!template.isChanged) return;
  const isWaiting =
    template.parent.at("suspend").old && !template.root.at("status", "startTime").old;
  const fixedPart = (value: unknown): unknown => {
    const { metadata, spec } = value as Record<string, Fields>;
    return isWaiting
      ? [
          without(metadata, "labels", "annotations"),
          withoutPlacement(without(spec, "tolerations", "schedulingGates")),
        ]
      : value;
  };
  if (!meansTheSame(fixedPart(template.value), fixedPart(template.old))) immutable(template);
};

const completionsUpdate: Check = (completions) => {
  if (!isIndexed(completions.parent)) immutable(completions);
  else if (
    completions.isChanged &&
    completions.isSet &&
    completions.number !== completions.parent.at("parallelism").number
  )
    completions.invalid("can only be modified in tandem with spec.parallelism");
};

const schedule: Check = (schedule) => {
  const fault = schedule.isSet && scheduleFault(schedule.text);
  if (fault) schedule.invalid(fault);
  if (schedule.text.includes("TZ"))
    schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
};

const timeZone: Check = (zone) => {
  if (zone.value === "") zone.invalid("timeZone must be nil or non-empty string");
  else if (/^local$/i.test(zone.text))
    zone.invalid(
      "timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones",
    );
  else if (zone.isSet && !isTimeZone(zone.text)) zone.invalid(`unknown time zone ${zone.text}`);
};

/** The rules of `batch/v1`. */
export const batchRules = rulesOf("batch.v1", {
  Job: {
    spec: [
      selectsOwnPods,
      fields({
        backoffLimitPerIndex: immutable,
        completionMode: immutable,
        completions: completionsUpdate,
        managedBy: immutable,
        podFailurePolicy: immutable,
        selector: [required, labelSelector, immutable],
        successPolicy: immutable,
        template: templateUpdate,
      }),
    ],
    $: [generatedSelector, indexFitsHostname],
  },
  JobSpec: {
    activeDeadlineSeconds: nonNegative,
    backoffLimit: nonNegative,
    backoffLimitPerIndex: [
      nonNegative,
      needsIndexes,
      when(
        ({ parent }) => parent.at("maxFailedIndexes").isSet,
        requiredBecause("when maxFailedIndexes is specified"),
      ),
    ],
    completions: nonNegative,
    managedBy: [controllerName, maxBytes(63)],
    maxFailedIndexes: [nonNegative, needsIndexes],
    parallelism: nonNegative,
    podReplacementPolicy: when(
      ({ parent }) => parent.at("podFailurePolicy").isSet,
      oneOf("Failed"),
    ),
    successPolicy: [
      (policy) =>
        policy.isSet &&
        !isIndexed(policy.parent) &&
        policy.invalid("requires indexed completion mode"),
      seenAs((policy) => (isIndexed(policy.parent) ? policy : undefined)),
    ],
    ttlSecondsAfterFinished: nonNegative,
    $: [when(isIndexed, indexLimits), podsEnd],
  },
  SuccessPolicy: {
    rules: [
      requiredBecause("at least one rules must be specified when the successPolicy is specified"),
      maxItems(20),
      each(successRule),
    ],
  },
  PodFailurePolicy: { rules: maxItems(20) },
  PodFailurePolicyRule: {
    action: [
      requiredBecause(validValues("Count", "FailIndex", "FailJob", "Ignore")),
      (action) =>
        action.text === "FailIndex" &&
        !action.parent.parent.parent.parent.at("backoffLimitPerIndex").isSet &&
        action.invalid("requires the backoffLimitPerIndex to be set"),
    ],
    onPodConditions: maxItems(20),
    $(rule) {
      const [codes, conditions] = [rule.at("onExitCodes").isSet, rule.at("onPodConditions").isSet];
      if (codes && conditions)
        rule.invalid("specifying both OnExitCodes and OnPodConditions is not supported");
      if (!codes && !conditions)
        rule.invalid("specifying one of OnExitCodes and OnPodConditions is required");
    },
  },
  PodFailurePolicyOnPodConditionsPattern: {
    type: alwaysNamed(qualifiedName),
    status: oneOf("False", "True", "Unknown"),
  },
  PodFailurePolicyOnExitCodesRequirement: {
    operator: requiredBecause(validValues("In", "NotIn")),
    containerName(name) {
      const pod = name.parent.parent.parent.parent.parent.at("template", "spec");
      if (
        name.value !== undefined &&
        !containersIn(pod).some((each) => each.at("name").text === name.text)
      )
        name.invalid("must be one of the container or initContainer names in the pod template");
    },
    values: [
      maxItems(255),
      unique(),
      each(
        (code) =>
          code.number === 0 &&
          code.parent.parent.at("operator").text === "In" &&
          code.invalid("must not be 0 for the In operator"),
      ),
      (values) => {
        const codes = values.items.map(({ number }) => number);
        if (codes.length === 0) values.invalid("at least one value is required");
        if (codes.some((code, i) => code < (codes[i - 1] ?? code)))
          values.invalid("must be ordered");
      },
    ],
  },

  CronJob: {
    // The controller adds 11 characters to name each Job.
    metadata: fields({
      name: (name) => name.text.length > 52 && name.invalid("must be no more than 52 characters"),
    }),
  },
  CronJobSpec: {
    failedJobsHistoryLimit: nonNegative,
    schedule: [required, schedule],
    startingDeadlineSeconds: nonNegative,
    successfulJobsHistoryLimit: nonNegative,
    timeZone,
  },
  JobTemplateSpec: {
    spec: fields({
      selector: (selector) =>
        selector.isSet && selector.invalid("`selector` will be auto-generated"),
      manualSelector: (manual) => manual.value && manual.unsupported(["nil", "false"]),
    }),
  },
});
