import { QUALIFIED_NAME_PATTERN } from "../../runtime/meta/names.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { objectMetaSchema } from "../../runtime/schema/meta-schemas.js";

// `/openapi/v3` lacks the constraints that these types have in a CRD, such as a condition's patterns.

const string: JsonSchema = { type: "string" };
const int64: JsonSchema = { type: "integer", format: "int64" };
const time: JsonSchema = { type: "string", format: "date-time" };
const stringMap: JsonSchema = { type: "object", additionalProperties: string };
const openObject: JsonSchema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

const atomicList = (items: JsonSchema): JsonSchema => ({
  type: "array",
  items,
  "x-kubernetes-list-type": "atomic",
});

const object = (properties: Record<string, JsonSchema>, ...required: string[]): JsonSchema => ({
  type: "object",
  properties,
  required,
});

/** In a CRD, metadata has neither Go's zero values as defaults nor the keys of its lists. */
const ObjectMeta = JSON.parse(JSON.stringify(objectMetaSchema), (keyword, value: unknown) =>
  /^(default$|x-kubernetes-(list|patch)-)/.test(keyword) ? undefined : value,
) as JsonSchema;

const LabelSelectorRequirement = object(
  { key: string, operator: string, values: atomicList(string) },
  "key",
  "operator",
);

const Condition = object(
  {
    type: { type: "string", maxLength: 316, pattern: QUALIFIED_NAME_PATTERN },
    status: { type: "string", enum: ["True", "False", "Unknown"] },
    observedGeneration: { ...int64, minimum: 0 },
    lastTransitionTime: time,
    reason: {
      type: "string",
      minLength: 1,
      maxLength: 1024,
      pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
    },
    message: { type: "string", maxLength: 32768 },
  },
  "type",
  "status",
  "lastTransitionTime",
  "reason",
  "message",
);

const KubernetesObject: JsonSchema = {
  ...object({ apiVersion: string, kind: string, metadata: ObjectMeta }, "apiVersion", "kind"),
  "x-kubernetes-embedded-resource": true,
  "x-kubernetes-preserve-unknown-fields": true,
};

/** The schemas of the types that `kubeloom` exports, by name. */
export const metaSchemas: ReadonlyMap<string, JsonSchema> = new Map(
  Object.entries<JsonSchema>({
    Condition,
    IntOrString: { "x-kubernetes-int-or-string": true },
    JsonObject: openObject,
    JsonValue: {},
    KubernetesObject,
    UncheckedString: string,
    LabelSelector: {
      ...object({ matchLabels: stringMap, matchExpressions: atomicList(LabelSelectorRequirement) }),
      "x-kubernetes-map-type": "atomic",
    },
    LabelSelectorRequirement,
    ListMeta: object({
      resourceVersion: string,
      continue: string,
      remainingItemCount: int64,
      selfLink: string,
    }),
    ManagedFieldsEntry: ObjectMeta.properties!.managedFields!.items!,
    MicroTime: time,
    ObjectMeta,
    OwnerReference: ObjectMeta.properties!.ownerReferences!.items!,
    Quantity: {
      "x-kubernetes-int-or-string": true,
      pattern: String.raw`^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$`,
    },
    RawExtension: openObject,
    Time: time,
    UnknownObject: { ...KubernetesObject, additionalProperties: {} },
  }),
);
