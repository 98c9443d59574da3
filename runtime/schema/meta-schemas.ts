import type { JsonSchema } from "../meta/schema.js";

// Every kind needs these, so no generated `schemas` hold them.

const string: JsonSchema = { type: "string" };
const alwaysString: JsonSchema = { type: "string", default: "" };
const boolean: JsonSchema = { type: "boolean" };
const int32: JsonSchema = { type: "integer", format: "int32" };
const int64: JsonSchema = { type: "integer", format: "int64" };
const time: JsonSchema = { type: "string", format: "date-time" };
const strings: JsonSchema = { type: "object", additionalProperties: alwaysString };

/** The schema of `metadata`. */
export const objectMetaSchema: JsonSchema = {
  type: "object",
  properties: {
    name: string,
    generateName: string,
    namespace: string,
    labels: strings,
    annotations: strings,
    finalizers: {
      type: "array",
      "x-kubernetes-list-type": "set",
      "x-kubernetes-patch-strategy": "merge",
      items: alwaysString,
    },
    ownerReferences: {
      type: "array",
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["uid"],
      "x-kubernetes-patch-strategy": "merge",
      "x-kubernetes-patch-merge-key": "uid",
      items: {
        type: "object",
        default: {},
        "x-kubernetes-map-type": "atomic",
        required: ["apiVersion", "kind", "name", "uid"],
        properties: {
          apiVersion: alwaysString,
          kind: alwaysString,
          name: alwaysString,
          uid: alwaysString,
          controller: boolean,
          blockOwnerDeletion: boolean,
        },
      },
    },
    uid: string,
    resourceVersion: string,
    generation: int64,
    creationTimestamp: time,
    deletionTimestamp: time,
    deletionGracePeriodSeconds: int64,
    managedFields: {
      type: "array",
      "x-kubernetes-list-type": "atomic",
      items: {
        type: "object",
        default: {},
        properties: {
          manager: string,
          operation: string,
          apiVersion: string,
          time,
          fieldsType: string,
          fieldsV1: { type: "object" },
          subresource: string,
        },
      },
    },
    selfLink: string,
  },
};

/** The fields that every whole object has. */
export const objectFields: Readonly<Record<string, JsonSchema>> = {
  apiVersion: string,
  kind: string,
  metadata: { $ref: "ObjectMeta", default: {} },
};

/** The schema of an `autoscaling/v1` Scale. */
export const scaleSchema: JsonSchema = {
  type: "object",
  properties: {
    spec: { type: "object", default: {}, properties: { replicas: int32 } },
    status: {
      type: "object",
      default: {},
      properties: { replicas: { ...int32, default: 0 }, selector: string },
    },
  },
};
