import { decodeText, InputError } from "../../../runtime/manifests/index.js";
import { decodeJson } from "../../../runtime/meta/decode.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { messageOf } from "../../../runtime/util/errors.js";
import type { KindName } from "../names.js";
import type { ChartSource } from "./source.js";
import { specSchemaOf } from "./values-schema.js";

const SCHEMA_FILE = "values.schema.json";

const STATUS: JsonSchema = {
  type: "object",
  properties: {
    release: {
      type: "string",
      description: "The digest of the release's record, which a Secret holds.",
    },
    conditions: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["type"],
      items: {
        type: "object",
        required: ["type", "status", "reason", "message", "lastTransitionTime"],
        properties: {
          type: { type: "string" },
          status: { type: "string", enum: ["True", "False", "Unknown"] },
          reason: { type: "string" },
          message: { type: "string" },
          lastTransitionTime: { type: "string", format: "date-time" },
          observedGeneration: { type: "integer", format: "int64" },
        },
      },
    },
  },
};

/** The CRD of a kind whose `spec` is a chart's values. */
export function crdOf(
  chart: ChartSource,
  { group, version, kind }: KindName,
  plural: string,
): object {
  const ready = '.status.conditions[?(@.type=="Ready")]';
  const openAPIV3Schema = {
    description: `A release of the chart ${chart.name}.`,
    type: "object",
    properties: {
      // An apply that takes the last value away leaves null.
      spec: {
        description: "The chart's values.",
        nullable: true,
        ...specSchemaOf(valuesSchemaOf(chart)),
      },
      status: STATUS,
    },
    "x-kubernetes-validations": [
      {
        rule: "size(self.metadata.name) <= 53",
        message: "Helm allows a release's name 53 characters",
      },
    ],
  };
  const additionalPrinterColumns = [
    { name: "Ready", type: "string", jsonPath: `${ready}.status` },
    { name: "Reason", type: "string", jsonPath: `${ready}.reason` },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ];
  const served = { name: version, served: true, storage: true, subresources: { status: {} } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ ...served, additionalPrinterColumns, schema: { openAPIV3Schema } }],
    },
  };
}

function valuesSchemaOf({ files }: ChartSource): unknown {
  const bytes = files.get(SCHEMA_FILE);
  const text = bytes && decodeText(bytes, SCHEMA_FILE).trim();
  try {
    return text ? decodeJson(text) : {};
  } catch (error) {
    throw new InputError(`${SCHEMA_FILE}: is not valid JSON: ${messageOf(error)}`);
  }
}
