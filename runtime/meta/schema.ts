import type { Resource } from "./resource.js";

/** An OpenAPI v3 schema in Kubernetes' dialect, as CRDs and `/openapi/v3` hold it. */
export interface JsonSchema {
  /** The name of an entry in `definitions`. Only built-in and aggregated kinds have references. */
  $ref?: string;
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  title?: string;
  description?: string;
  format?: string;
  nullable?: boolean;
  default?: unknown;
  example?: unknown;
  enum?: unknown[];
  properties?: { [name: string]: JsonSchema };
  required?: string[];
  additionalProperties?: JsonSchema | boolean;
  minProperties?: number;
  maxProperties?: number;
  items?: JsonSchema;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  allOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
  not?: JsonSchema;
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-preserve-unknown-fields"?: boolean;
  "x-kubernetes-embedded-resource"?: boolean;
  "x-kubernetes-list-type"?: "atomic" | "set" | "map";
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-map-type"?: "atomic" | "granular";
  "x-kubernetes-patch-strategy"?: string;
  "x-kubernetes-patch-merge-key"?: string;
  "x-kubernetes-validations"?: ValidationRule[];
}

/** A CEL rule. */
export interface ValidationRule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: string;
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

/** What a `FakeServer` needs to serve one resource. */
export interface ResourceSchema {
  resource: Resource;
  /** True for a custom resource, which the server defaults and validates by its schema. */
  custom: boolean;
  /** The whole object's schema, without descriptions. */
  schema: JsonSchema;
  singular?: string;
  listKind?: string;
  shortNames?: string[];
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
  name: string;
  type: string;
  jsonPath: string;
  format?: string;
  description?: string;
  priority?: number;
}

/** The `schemas` that a generated `fake.ts` exports. */
export interface Schemas {
  resources: ResourceSchema[];
  /** The targets of `$ref`, by name. One for `ObjectMeta` is not needed, and is ignored. */
  definitions: { [name: string]: JsonSchema };
}
