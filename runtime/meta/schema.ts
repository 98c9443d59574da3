import type { Resource } from "./resource.js";

/** An OpenAPI v3 schema in Kubernetes' dialect, as CRDs and `/openapi/v3` hold it. */
export interface JsonSchema {
  /** The name of an entry in `definitions`. Only built-in and aggregated kinds have references. */
  $ref?: string;
  /** The JSON type. Absent where a value may have several. */
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  /** A short name for people. */
  title?: string;
  /** What `kubectl explain` and the doc comment say. */
  description?: string;
  /** A named form of the type, such as `date-time` or `int64`. */
  format?: string;
  /** Whether `null` is kept. Otherwise the server drops it. */
  nullable?: boolean;
  /** What the server fills in when the field is absent. */
  default?: unknown;
  /** A value for people to read. */
  example?: unknown;
  /** The only values allowed. */
  enum?: unknown[];
  /** The schemas of an object's fields. */
  properties?: { [name: string]: JsonSchema };
  /** The fields that must be present. */
  required?: string[];
  /** The schema of a map's values. */
  additionalProperties?: JsonSchema | boolean;
  /** The fewest fields or keys. */
  minProperties?: number;
  /** The most fields or keys. */
  maxProperties?: number;
  /** The schema of a list's items. */
  items?: JsonSchema;
  /** The fewest items. */
  minItems?: number;
  /** The most items. */
  maxItems?: number;
  /** Whether items must differ. A CRD says that with a list type instead. */
  uniqueItems?: boolean;
  /** A regular expression, in Go's syntax, that a string must match. */
  pattern?: string;
  /** The fewest characters. */
  minLength?: number;
  /** The most characters. */
  maxLength?: number;
  /** The lowest number. */
  minimum?: number;
  /** The highest number. */
  maximum?: number;
  /** Whether `minimum` itself is refused. */
  exclusiveMinimum?: boolean;
  /** Whether `maximum` itself is refused. */
  exclusiveMaximum?: boolean;
  /** A number must be a multiple of this. */
  multipleOf?: number;
  /** Schemas that must all hold. */
  allOf?: JsonSchema[];
  /** Schemas of which at least one must hold. */
  anyOf?: JsonSchema[];
  /** Schemas of which exactly one must hold. */
  oneOf?: JsonSchema[];
  /** A schema that must not hold. */
  not?: JsonSchema;
  /** The value is an integer or a string, as a port is. */
  "x-kubernetes-int-or-string"?: boolean;
  /** Fields that the schema lacks are kept, not pruned. */
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  /** The value is a whole object, with `apiVersion`, `kind` and `metadata`. */
  "x-kubernetes-embedded-resource"?: boolean;
  /** How an apply merges the list: as a whole, by value or by keys. */
  "x-kubernetes-list-type"?: "atomic" | "set" | "map";
  /** The fields that identify an item of a `map` list. */
  "x-kubernetes-list-map-keys"?: string[];
  /** Whether an apply owns the object as a whole or field by field. */
  "x-kubernetes-map-type"?: "atomic" | "granular";
  /** How a strategic merge patch treats the field. */
  "x-kubernetes-patch-strategy"?: string;
  /** The field that identifies an item in a strategic merge patch. */
  "x-kubernetes-patch-merge-key"?: string;
  /** CEL rules that must hold. */
  "x-kubernetes-validations"?: ValidationRule[];
}

/** A CEL rule. */
export interface ValidationRule {
  /** The expression, in which `self` is the value and `oldSelf` the stored one. */
  rule: string;
  /** What a refusal says. */
  message?: string;
  /** An expression that makes the message. */
  messageExpression?: string;
  /** The reason of a refusal's cause, `FieldValueInvalid` by default. */
  reason?: string;
  /** The field to blame, from the rule's own place. */
  fieldPath?: string;
  /** Also run where there is no stored value, with `oldSelf` as an optional. */
  optionalOldSelf?: boolean;
}

/** What a `FakeServer` needs to serve one resource. */
export interface ResourceSchema {
  /** The kind's descriptor. */
  resource: Resource;
  /** True for a custom resource, which the server defaults and validates by its schema. */
  custom: boolean;
  /** The whole object's schema, without descriptions. */
  schema: JsonSchema;
  /** Its name in the singular. */
  singular?: string;
  /** The kind of its lists. */
  listKind?: string;
  /** What kubectl also accepts as its name. */
  shortNames?: string[];
  /** The sets that it is in, such as `all`. */
  categories?: string[];
  /** True on the version in which a custom resource is stored. */
  storage?: boolean;
  /** The warning that the server sends for a deprecated version. */
  deprecationWarning?: string;
  /** Where the `scale` subresource reads and writes, as a CRD gives it (`.spec.replicas`). */
  scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  /** The paths that field selectors take besides name and namespace (`spec.nodeName`). */
  selectableFields?: string[];
  /** The columns that `kubectl get` shows for a custom resource. */
  printerColumns?: PrinterColumn[];
}

/** One of a CRD's `additionalPrinterColumns`. */
export interface PrinterColumn {
  /** The heading. */
  name: string;
  /** `string`, `integer`, `number`, `boolean` or `date`. */
  type: string;
  /** Where the value is, such as `.spec.replicas`. */
  jsonPath: string;
  /** A named form of the type. */
  format?: string;
  /** What the column shows. */
  description?: string;
  /** Above zero, it shows only with `-o wide`. */
  priority?: number;
}

/** The `schemas` that a generated `fake.ts` exports. */
export interface Schemas {
  /** One for each kind and version. */
  resources: ResourceSchema[];
  /** The targets of `$ref`, by name. One for `ObjectMeta` is not needed, and is ignored. */
  definitions: { [name: string]: JsonSchema };
}
