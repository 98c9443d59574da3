import { dnsLabel, labelValue, qualifiedName } from "../../../../meta/names.js";
import { sorted } from "../../../../schema/json.js";
import {
  alwaysNamed,
  atLeast,
  each,
  immutable,
  labels,
  named,
  nonNegative,
  oneOf,
  repeats,
  required,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, check, rulesOf, seenAs, unchecked } from "../../../../schema/rules/rules.js";
import { cidr } from "./addresses.js";
import { overhead } from "./pods/resources.js";

function checkTaints(list: Field): void {
  // The server reports them as if they were still in the metadata.
  const { items } = list.root.at("metadata", "taints").holding(list.value);
  for (const taint of items) {
    alwaysNamed(qualifiedName)(taint.at("key"));
    named(labelValue)(taint.at("value"));
    check(taint.at("effect"), [required, oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")]);
  }
  const pairs = items.map((taint) =>
    taint.holding(`${taint.at("key").text}:${taint.at("effect").text}`),
  );
  for (const pair of repeats(pairs)) pair.duplicate();
}

const setOnce =
  (name: string): Check =>
  (field) =>
    field.old &&
    field.isChanged &&
    field.forbidden(`node updates may not change ${name} except from "" to valid`);

const finalizer: Check = (name) => {
  const field = name.parent.holding(name.text);
  alwaysNamed(qualifiedName)(field);
  if (!/\/|^(kubernetes|orphan|foregroundDeletion)$/.test(name.text))
    field.invalid("name is neither a standard finalizer name nor is it fully qualified");
};

const isLabel = ({ value, text }: Field): boolean =>
  value !== undefined && labelValue.pattern.test(text);

const POD_SECURITY = "pod-security.kubernetes.io/";

/** The labels of Pod Security Admission, whose levels are not enforced here. */
function checkPodSecurity(namespace: Field): void {
  for (const mode of ["enforce", "audit", "warn"]) {
    const [level, version] = [mode, `${mode}-version`].map((name) =>
      namespace.at("metadata", "labels").key(POD_SECURITY + name),
    ) as [Field, Field];
    if (isLabel(level) && !/^(privileged|baseline|restricted)$/.test(level.text))
      level.invalid("must be one of privileged, baseline, restricted");
    if (isLabel(version) && !/^(latest|v1\.(0|[1-9]\d*))$/.test(version.text))
      version.invalid('must be "latest" or "v1.x"');
  }
}

const shorterThan =
  (limit: number): Check =>
  (field) =>
    Buffer.byteLength(field.text) > limit &&
    field.invalid(`can have at most ${limit} characters`, "");

/** An Event of either group, by the core's names for its fields, which the server reports. */
function checkEvent(event: Field, renamed: Readonly<Record<string, string>> = {}): void {
  const at = (name: string): Field => event.at(renamed[name] ?? name).named(name);
  const [own, about] = [
    event.at("metadata", "namespace").text,
    at("involvedObject").at("namespace"),
  ];
  const isNew = at("eventTime").isSet;
  if (
    about.isSet
      ? !isNew && about.text !== own
      : own !== "default" && !(isNew && own === "kube-system")
  )
    about.invalid("does not match event.namespace", about.text);
  if (!isNew) return;
  check(event.at(renamed.reportingComponent ?? "reportingComponent"), [
    required,
    alwaysNamed(qualifiedName),
  ]);
  for (const name of ["reportingInstance", "action", "reason"])
    check(at(name), [required, shorterThan(128)]);
  shorterThan(1024)(at("message"));
}

const EVENT_NAMES = {
  involvedObject: "regarding",
  message: "note",
  reportingComponent: "reportingController",
};
const LEGACY = {
  firstTimestamp: "deprecatedFirstTimestamp",
  lastTimestamp: "deprecatedLastTimestamp",
  count: "deprecatedCount",
  source: "deprecatedSource",
};

/** `events.k8s.io` asks more of a new Event, and lets only its series change. */
function checkStrictEvent(event: Field): void {
  const series = event.at("series");
  checkEvent(event, EVENT_NAMES);
  if (series.isSet && (!event.isUpdate || series.isChanged)) {
    atLeast(2, "should be at least 2")(series.at("count"));
    required(series.at("lastObservedTime"));
  }
  if (event.isUpdate) {
    const { involvedObject, message } = EVENT_NAMES;
    for (const [shown, name] of Object.entries({ involvedObject, message, ...LEGACY }))
      immutable(event.at(name).named(shown));
    for (const name of [
      "reason",
      "type",
      "action",
      "related",
      "reportingController",
      "reportingInstance",
      "eventTime",
    ])
      immutable(event.at(name));
    return;
  }
  required(event.at("eventTime"));
  const type = event.at("type");
  if (type.text !== "Normal" && type.text !== "Warning")
    type.invalid(`has invalid value: ${type.text}`, "");
  for (const [shown, name] of Object.entries(LEGACY)) {
    const field = event.at(name).named(shown);
    if (field.isSet && (name !== "deprecatedSource" || field.keys.length > 0))
      field.invalid("needs to be unset", "");
  }
}

/** The rules of nodes, runtime classes, namespaces, Leases, Events and the other records of a cluster. */
export const clusterRules = [
  rulesOf("core.v1", {
    Event: { $: (event) => checkEvent(event) },
    Namespace: { $: checkPodSecurity },
    NamespaceSpec: { finalizers: each(finalizer) },
    NodeSpec: {
      externalID: (id) => id.isChanged && id.forbidden("may not be updated"),
      podCIDRs: [each(cidr), setOnce("podCIDR")],
      providerID: setOnce("providerID"),
      taints: [unchecked, checkTaints],
    },
  }),
  rulesOf("events.v1", { Event: { $: checkStrictEvent } }),
  rulesOf("coordination.v1", {
    LeaseSpec: {
      leaseDurationSeconds: atLeast(1, "must be greater than 0"),
      leaseTransitions: nonNegative,
    },
  }),
  rulesOf("node.v1", {
    RuntimeClass: {
      handler: [alwaysNamed(dnsLabel), immutable],
      overhead: (field) => overhead(field.holding(field.at("podFixed").value)),
    },
    Scheduling: {
      nodeSelector: labels,
      tolerations: [
        seenAs((list) => list.named("tolerations.tolerations")),
        (list) =>
          repeats(
            list.items.map((item) => item.holding(JSON.stringify(sorted(item.value)))),
          ).forEach((item) => item.duplicate()),
      ],
    },
  }),
  rulesOf("certificates.v1", {
    CertificateSigningRequestSpec: {
      expirationSeconds: atLeast(
        600,
        "may not specify a duration less than 600 seconds (10 minutes)",
      ),
      signerName: required,
      usages: required,
    },
  }),
].flat();
