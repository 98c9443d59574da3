import { dnsLabel, pathSegment } from "../../../../meta/names.js";
import {
  atLeast,
  fields,
  named,
  oneOf,
  required,
  requiredBecause,
  when,
} from "../../../../schema/rules/checks.js";
import type { Field } from "../../../../schema/rules/field.js";
import { type Check, rulesOf, type TypeRules } from "../../../../schema/rules/rules.js";
import { containerResource } from "./pods/resources.js";
import { firstOf } from "./common.js";
import { alwaysOneOf } from "./pods/common.js";

const ABOVE_ZERO = "must be greater than 0";
const segment = named(pathSegment);

const positive: Check = (amount) =>
  /^(-|0$)/.test(amount.text) && amount.invalid("must be positive");

const reference: TypeRules = { kind: [required, segment], name: [required, segment] };

const checkTargetGroup: Check = (target) => {
  const version = target.at("apiVersion");
  const parts = version.text.split("/");
  if (parts.length > 2) version.invalid(`unexpected GroupVersion string: ${version.text}`);
  else if ((parts.length < 2 || !parts[0]) && target.at("kind").text !== "ReplicationController")
    version.invalid("apiVersion must specify API group", version.text);
};

const spec: TypeRules = {
  metrics: (metrics) =>
    metrics.parent.at("minReplicas").value === 0 &&
    !metrics.items.some((metric) => /^(Object|External)$/.test(metric.at("type").text)) &&
    metrics.forbidden(
      "must specify at least one Object or External metric to support scaling to zero replicas",
    ),
  minReplicas: atLeast(1),
  maxReplicas: [
    atLeast(1, ABOVE_ZERO),
    (max) =>
      max.number < max.parent.at("minReplicas").number &&
      max.invalid("must be greater than or equal to `minReplicas`"),
  ],
  scaleTargetRef: checkTargetGroup,
};

const SOURCES = ["Object", "External", "Pods", "Resource", "ContainerResource"];
const fieldOf = (type: string): string => type.replace(/^./, (first) => first.toLowerCase());

function checkMetric(metric: Field): void {
  const type = metric.at("type");
  requiredBecause("must specify a metric source type")(type);
  const isKnown = SOURCES.includes(type.text);
  if (!isKnown) type.unsupported(SOURCES.toSorted());
  else
    requiredBecause("must populate information for the given metric source")(
      metric.at(fieldOf(type.text)),
    );
  const present = SOURCES.map(fieldOf).filter((name) => metric.at(name).isSet);
  for (const name of present.length > 1 ? present : [])
    if (name !== fieldOf(type.text))
      metric.at(name).forbidden("must populate the given metric source only");
}

/** A target has the first of these fields or another. `both` is what the server says of having two. */
function aimsAt(first: string, other: string, none: string, both?: string, at = first): Check {
  return (target) => {
    const count = [first, other].filter((name) => target.at(name).isSet).length;
    if (count === 0) target.at(first).required(none);
    if (count === 2 && both) target.at(at).forbidden(both);
  };
}

const utilization = aimsAt(
  "averageUtilization",
  "averageValue",
  "must set either a target raw value or a target utilization",
  "may not set both a target raw value and a target utilization",
  "averageValue",
);
const resourceName = requiredBecause("must specify a resource name");

const atMost =
  (max: number): Check =>
  (field) =>
    field.number > max && field.invalid(`must be less than or equal to ${max}`);

/** The rules of `autoscaling`. */
export const autoscalingRules = [
  rulesOf("autoscaling.v1", {
    CrossVersionObjectReference: reference,
    HorizontalPodAutoscalerSpec: {
      ...spec,
      targetCPUUtilizationPercentage: (percent) =>
        atLeast(1, ABOVE_ZERO)(percent.named("metrics[0].resource.target.averageUtilization")),
    },
  }),
  rulesOf("autoscaling.v2", {
    CrossVersionObjectReference: reference,
    HorizontalPodAutoscalerSpec: spec,
    MetricSpec: { ...firstOf(SOURCES.map(fieldOf)), $: checkMetric },
    MetricIdentifier: { name: [requiredBecause("must specify a metric name"), segment] },
    MetricTarget: {
      averageUtilization: atLeast(1, ABOVE_ZERO),
      averageValue: positive,
      type: [
        requiredBecause("must specify a metric target type"),
        (type) =>
          /^(Utilization|Value|AverageValue)$/.test(type.text) ||
          type.invalid("must be either Utilization, Value, or AverageValue"),
      ],
      value: positive,
    },
    ContainerResourceMetricSource: {
      container: [requiredBecause("must specify a container"), named(dnsLabel)],
      name: [resourceName, when((name) => name.isSet, containerResource)],
      target: utilization,
    },
    ExternalMetricSource: {
      target: aimsAt(
        "averageValue",
        "value",
        "must set either a target value for metric or a per-pod target",
        "may not set both a target value for metric and a per-pod target",
        "value",
      ),
    },
    ObjectMetricSource: {
      target: aimsAt("averageValue", "value", "must set either a target value or averageValue"),
    },
    PodsMetricSource: {
      target: fields({
        averageValue: requiredBecause("must specify a positive target averageValue"),
      }),
    },
    ResourceMetricSource: { name: resourceName, target: utilization },
    HPAScalingRules: {
      selectPolicy: oneOf("Disabled", "Max", "Min"),
      stabilizationWindowSeconds: [
        atLeast(0, "must be greater than or equal to zero"),
        atMost(3600),
      ],
    },
    HPAScalingPolicy: {
      periodSeconds: [atLeast(1, "must be greater than zero"), atMost(1800)],
      type: alwaysOneOf("Percent", "Pods"),
      value: atLeast(1, "must be greater than zero"),
    },
  }),
].flat();
