import { qualifiedName } from "../../../../meta/names.js";
import { Quantity } from "../../../../meta/quantity.js";
import {
  alwaysNamed,
  atMost100Percent,
  checkSetOperator,
  countOrPercent,
  forbidden,
  immutable,
  labelSelector,
  nonNegativeQuantity,
  unique,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf, unchecked } from "../../../../schema/rules/rules.js";
import { containerResource, isExtended, isShared } from "./pods/resources.js";

const COUNTED =
  /^(pods|resourcequotas|services(\.nodeports|\.loadbalancers)?|replicationcontrollers|secrets|configmaps|persistentvolumeclaims)$/;
const COMPUTE = /^((requests|limits)\.)?(cpu|memory)$/;
const OTHER =
  /^(((requests|limits)\.)?ephemeral-storage|requests\.storage|(requests\.)?hugepages-.*)$/;

const isForQuota = (name: string): boolean =>
  [COUNTED, COMPUTE, OTHER].some((each) => each.test(name));

const resourceName: Check = (name) => {
  alwaysNamed(qualifiedName)(name);
  if (
    !name.isFaulty &&
    !name.text.includes("/") &&
    !isForQuota(name.text) &&
    name.text !== "storage"
  )
    name.invalid("must be a standard resource type or fully qualified");
};

function checkHard(hard: Field): void {
  for (const name of hard.keys) {
    const amount = hard.key(name);
    resourceName(amount.holding(name));
    if (!name.includes("/") && !isForQuota(name))
      amount.invalid("must be a standard resource for quota", name);
    nonNegativeQuantity(amount);
    const value = Quantity.parse(amount.text);
    if ((COUNTED.test(name) || isExtended(name)) && !value.roundUp().equals(value))
      amount.invalid("must be an integer");
  }
}

const ofPods = (name: string): boolean => name === "pods" || COMPUTE.test(name);

/** The standard resources that each scope can limit. */
const SCOPES = new Map<string, (name: string) => boolean>([
  ["BestEffort", (name) => name === "pods"],
  ["NotBestEffort", ofPods],
  ["Terminating", ofPods],
  ["NotTerminating", ofPods],
  ["PriorityClass", ofPods],
  ["CrossNamespacePodAffinity", ofPods],
  [
    "VolumeAttributesClass",
    (name) => name === "persistentvolumeclaims" || name === "requests.storage",
  ],
]);

/** Checks the scopes that a field names. The server reports an unknown one at `own`. */
function checkScopes(field: Field, scopes: readonly string[], own = field): void {
  const limited = field.root.at("spec", "hard").keys.filter(isForQuota);
  for (const scope of scopes) {
    const fits = SCOPES.get(scope);
    if (!fits) own.invalid("unsupported scope");
    else if (!limited.every(fits)) field.invalid("unsupported scope applied to resource");
  }
  if (scopes.some((scope) => scopes.includes(`Not${scope}`))) field.invalid("conflicting scopes");
}

function checkScopeSelector(list: Field): void {
  const names = list.items.map((each) => each.at("scopeName").text);
  checkScopes(list, names, list.at("scopeName").holding(names));
  for (const { value } of list.items) {
    const requirement = list.holding(value);
    const [scope, operator] = [requirement.at("scopeName").text, requirement.at("operator")];
    if (/Effort$|Terminating$|Affinity$/.test(scope) && operator.text !== "Exists")
      operator.invalid(
        "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity",
      );
    const values = requirement.at("values");
    if (/^(Exists|DoesNotExist)$/.test(operator.text) && values.isSet)
      values.invalid(
        "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector",
      );
    else if (!checkSetOperator(requirement)) operator.invalid("not a valid selector operator");
  }
}

const asSet = (list: unknown): string => [...new Set(list as string[] | undefined)].sort().join();

/** Pairs of a limit range's lists, of which the first may not be above the second, and which is blamed. */
const ORDER = [
  ["min", "max", "min"],
  ["min", "defaultRequest", "defaultRequest"],
  ["defaultRequest", "max", "defaultRequest"],
  ["defaultRequest", "default", "defaultRequest"],
  ["min", "default", "default"],
  ["default", "max", "default"],
] as const;

const LISTS = ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"];

function checkLimits(item: Field): void {
  const { text: type } = item.at("type");
  const lists = LISTS.filter((list) => type !== "Pod" || !list.startsWith("default"));
  for (const list of LISTS.filter((each) => !lists.includes(each)))
    forbidden("may not be specified when `type` is 'Pod'")(item.at(list));
  if (
    type === "PersistentVolumeClaim" &&
    !item.at("min", "storage").isSet &&
    !item.at("max", "storage").isSet
  )
    item
      .at("limits")
      .required("either minimum or maximum storage value is required, but neither was provided");

  const checkName = type === "Pod" || type === "Container" ? containerResource : resourceName;
  for (const list of lists)
    for (const name of item.at(list).keys) checkName(item.at(list).key(name).holding(name));
  for (const name of new Set(lists.flatMap((list) => item.at(list).keys))) {
    const at = (list: string): Field => item.at(list).key(name);
    const amount = (list: string): string => (lists.includes(list) ? at(list).text : "");
    const compare = (a: string, b: string): number =>
      amount(a) && amount(b) ? Quantity.parse(amount(a)).compare(amount(b)) : 0;
    const say = (list: string): string =>
      `${list.replace("Request", " request")} value ${amount(list)}`;
    for (const [low, high, blamed] of ORDER)
      if (compare(low, high) > 0) at(blamed).invalid(`${say(low)} is greater than ${say(high)}`);
    if (!isShared(name) && compare("default", "defaultRequest") !== 0)
      at("defaultRequest").invalid(
        `${say("default")} must equal to defaultRequest value ${amount("defaultRequest")} in ${name}`,
      );

    const ratio = at("maxLimitRequestRatio");
    const [value, min, max] = [ratio.text, amount("min"), amount("max")].map((text) =>
      text ? Quantity.parse(text).toNumber() : Number.NaN,
    ) as [number, number, number];
    if (value < 1) ratio.invalid(`ratio ${ratio.text} is less than 1`);
    if (value > max / min)
      ratio.invalid(`ratio ${ratio.text} is greater than max/min = ${(max / min).toFixed(6)}`);
  }
}

const limitType: Check = (type) => {
  alwaysNamed(qualifiedName)(type);
  if (!type.isFaulty && !/\/|^(Pod|Container|PersistentVolumeClaim)$/.test(type.text))
    type.invalid("must be a standard limit type or fully qualified");
};

const SYSTEM_PRIORITIES = new Map([
  ["system-cluster-critical", 2_000_000_000],
  ["system-node-critical", 2_000_001_000],
]);

function checkPriority(priority: Field): void {
  const [name, value] = [priority.at("metadata", "name"), priority.at("value")];
  if (value.isChanged) value.forbidden("may not be changed in an update.");
  if (priority.isUpdate) return;
  if (!name.text.startsWith("system-")) {
    if (value.number > 1e9)
      value.forbidden("maximum allowed value of a user defined priority is 1000000000");
  } else if (SYSTEM_PRIORITIES.get(name.text) !== value.number)
    name.forbidden("priority class names with 'system-' prefix are reserved for system use only");
}

const share = [countOrPercent, atMost100Percent];

/** The rules of disruption budgets, quotas, limit ranges and priority classes. */
export const policyRules = [
  rulesOf("policy.v1", {
    PodDisruptionBudgetSpec: {
      $: (spec) =>
        spec.at("minAvailable").value !== undefined &&
        spec.at("maxUnavailable").value !== undefined &&
        spec.invalid("minAvailable and maxUnavailable cannot be both set"),
      maxUnavailable: share,
      minAvailable: share,
      selector: labelSelector,
    },
  }),
  rulesOf("core.v1", {
    ResourceQuotaSpec: {
      hard: checkHard,
      scopes: [
        unchecked,
        (scopes) =>
          checkScopes(
            scopes,
            scopes.items.map(({ text }) => text),
          ),
        (scopes) =>
          scopes.isUpdate &&
          asSet(scopes.value) !== asSet(scopes.old) &&
          scopes.invalid("field is immutable"),
      ],
    },
    ScopeSelector: { matchExpressions: [unchecked, checkScopeSelector] },
    LimitRangeSpec: { limits: unique("type") },
    LimitRangeItem: { $: checkLimits, type: limitType },
  }),
  rulesOf("scheduling.v1", {
    PriorityClass: {
      $: checkPriority,
      preemptionPolicy: immutable,
    },
  }),
].flat();
