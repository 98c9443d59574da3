import { dnsLabel } from "../../../../meta/names.js";
import {
  atMost100Percent,
  countOrPercent,
  fields,
  forbidden,
  immutable,
  labelSelector,
  named,
  nonNegative,
  oneOf,
  percentOf,
  required,
  requiredBecause,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import {
  type Check,
  rulesOf,
  seenAs,
  type TypeRules,
  unchecked,
} from "../../../../schema/rules/rules.js";
import type { Fields } from "../../../../util/json.js";
import { meansTheSame, without } from "./pods/common.js";
import { runsForever, selects, selectsOwnPods } from "./workloads.js";

function notEmpty(kind: string): Check {
  return (selector) =>
    selector.isSet &&
    selector.keys.length === 0 &&
    selector.invalid(`empty selector is invalid for ${kind}`);
}

const isMalformed = (selector: Field): boolean => selects(selector, {}) === undefined;

/** The server does not look at the template beside a malformed selector. */
const ifSelectable = (template: Field): Field | undefined =>
  isMalformed(template.parent.at("selector")) ? undefined : template;

function replicated(kind: string, malformed: string, ...selectorChecks: Check[]): TypeRules {
  return {
    minReadySeconds: nonNegative,
    replicas: nonNegative,
    selector: [
      required,
      labelSelector,
      notEmpty(kind),
      (selector) => isMalformed(selector) && selector.invalid(malformed),
      ...selectorChecks,
    ],
    template: seenAs(ifSelectable),
  };
}

const replicaSet: TypeRules = {
  ...replicated("deployment", "invalid label selector", immutable),
  $: when((spec) => !isMalformed(spec.at("selector")), selectsOwnPods, runsForever("ReplicaSet")),
};

const isZero = (amount: Field): boolean =>
  (percentOf(amount) ?? (Number.parseInt(amount.text) || amount.number)) === 0;

/** A StatefulSet's template as its pods will be: with a volume for each claim, and names of their own. */
function withIdentity(template: Field): Field {
  const spec = template.at("spec");
  const claims = new Set(
    template.parent
      .at("volumeClaimTemplates")
      .items.map((claim) => claim.at("metadata", "name").text),
  );
  const volumes = [
    ...[...claims].map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
    ...spec
      .at("volumes")
      .items.filter((volume) => !claims.has(volume.at("name").text))
      .map(({ value }) => value),
  ];
  return template.holding({
    ...(template.value as Fields),
    spec: { ...without(spec.value, "hostname", "subdomain"), volumes },
  });
}

const STATEFUL_SET_UPDATES = [
  "replicas",
  "ordinals",
  "template",
  "updateStrategy",
  "revisionHistoryLimit",
  "persistentVolumeClaimRetentionPolicy",
  "minReadySeconds",
];

const statefulSetUpdate: Check = (spec) => {
  if (
    !spec.isUpdate ||
    meansTheSame(
      without(spec.value, ...STATEFUL_SET_UPDATES),
      without(spec.old, ...STATEFUL_SET_UPDATES),
    )
  )
    return;
  const names = STATEFUL_SET_UPDATES.map((name) => `'${name}'`);
  spec.forbidden(
    `updates to statefulset spec for fields other than ${names.slice(0, -1).join(", ")} and ${names.at(-1)} are forbidden`,
  );
};

/** A strategy of another type than these is refused as a whole. */
function strategyTypes(types: string[], refuse: Check): TypeRules {
  return {
    type: [unchecked, (type) => !types.includes(type.text) && refuse(type.parent)],
    rollingUpdate: seenAs((rolling) =>
      rolling.parent.at("type").text === "RollingUpdate" ? rolling : undefined,
    ),
  };
}

const retention = oneOf("Retain", "Delete");

/** The rules of `apps/v1`, and of the ReplicationController that came before it. */
export const appsRules = [
  ...rulesOf("apps.v1", {
    ReplicaSetSpec: replicaSet,

    DeploymentSpec: {
      ...replicaSet,
      revisionHistoryLimit: nonNegative,
      progressDeadlineSeconds: [
        nonNegative,
        (seconds) =>
          seconds.number <= seconds.parent.at("minReadySeconds").number &&
          seconds.invalid("must be greater than minReadySeconds"),
      ],
    },
    DeploymentStrategy: {
      ...strategyTypes(["Recreate", "RollingUpdate"], (strategy) =>
        strategy.unsupported(["Recreate", "RollingUpdate"]),
      ),
      $: when(
        (strategy) => strategy.at("type").text === "Recreate",
        fields({
          rollingUpdate: forbidden("may not be specified when strategy `type` is 'Recreate'"),
        }),
      ),
    },
    RollingUpdateDeployment: {
      maxSurge: countOrPercent,
      maxUnavailable: [
        countOrPercent,
        atMost100Percent,
        (amount) =>
          isZero(amount) &&
          isZero(amount.parent.at("maxSurge")) &&
          amount.invalid("may not be 0 when `maxSurge` is 0"),
      ],
    },

    DaemonSetSpec: {
      minReadySeconds: nonNegative,
      revisionHistoryLimit: nonNegative,
      selector: [labelSelector, notEmpty("daemonset"), immutable],
      $: [selectsOwnPods, runsForever("DaemonSet")],
    },
    DaemonSetUpdateStrategy: strategyTypes(["RollingUpdate", "OnDelete"], (strategy) =>
      strategy.unsupported(["RollingUpdate", "OnDelete"]),
    ),
    RollingUpdateDaemonSet: {
      maxSurge: [countOrPercent, atMost100Percent],
      maxUnavailable: [countOrPercent, atMost100Percent],
      $(rolling) {
        const [surge, unavailable] = [rolling.at("maxSurge"), rolling.at("maxUnavailable")];
        if (isZero(surge) && isZero(unavailable))
          unavailable.required("cannot be 0 when maxSurge is 0");
        if (!isZero(surge) && !isZero(unavailable))
          surge.invalid("may not be set when maxUnavailable is non-zero");
      },
    },

    StatefulSetSpec: {
      ...replicated("statefulset", ""),
      template: seenAs((template) => ifSelectable(template) && withIdentity(template)),
      ordinals: fields({ start: nonNegative }),
      persistentVolumeClaimRetentionPolicy: fields({
        whenDeleted: retention,
        whenScaled: retention,
      }),
      podManagementPolicy: [
        unchecked,
        (policy) =>
          !/^(OrderedReady|Parallel)$/.test(policy.text) &&
          policy.invalid("must be 'OrderedReady' or 'Parallel'"),
      ],
      serviceName: when((name) => !name.isUpdate, named(dnsLabel)),
      volumeClaimTemplates: seenAs((claims) =>
        claims.isUpdate
          ? undefined
          : claims.holding(claims.items.map((claim) => ({ spec: claim.at("spec").value }))),
      ),
      $: [selectsOwnPods, runsForever("StatefulSet"), statefulSetUpdate],
    },
    StatefulSetUpdateStrategy: {
      ...strategyTypes(["RollingUpdate", "OnDelete"], (strategy) =>
        strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
      ),
      $(strategy) {
        const rolling = strategy.at("rollingUpdate");
        if (rolling.isSet && strategy.at("type").text === "OnDelete")
          rolling.invalid("only allowed for updateStrategy 'RollingUpdate'");
      },
    },
    RollingUpdateStatefulSetStrategy: { partition: nonNegative },

    ControllerRevision: {
      data: [requiredBecause("data is mandatory"), immutable],
      revision: nonNegative,
    },
  }),
  ...rulesOf("core.v1", {
    ReplicationControllerSpec: {
      minReadySeconds: nonNegative,
      replicas: nonNegative,
      selector: required,
      template: required,
      $: [
        (spec) => {
          const [selector, labels] = [
            spec.at("selector"),
            spec.at("template", "metadata", "labels"),
          ];
          if (
            spec.at("template").isSet &&
            selector.keys.some((key) => selector.key(key).value !== labels.key(key).value)
          )
            labels.invalid("`selector` does not match template `labels`");
        },
        runsForever("ReplicationController"),
      ],
    },
  }),
];
