/** Markers that describe a kind, each with its other spellings. */
const kindMarkers = {
  group: "groupName",
  version: "versionName",
  kind: "",
  root: "object crd",
  resource: "",
  plural: "",
  singular: "",
  scope: "",
  shortName: "shortNames",
  categories: "category",
  metadata: "",
  storageversion: "storageVersion storage",
  served: "",
  unservedversion: "unservedVersion unserved",
  deprecatedversion: "deprecatedVersion",
  subresource: "subresources",
  printcolumn: "printColumn printerColumn",
  selectablefield: "selectableField selectableFields",
};

/** Markers that describe a value. Each may also start with a capital, as kubebuilder's do. */
const valueMarkers = {
  type: "asType",
  integer: "",
  format: "",
  minimum: "",
  maximum: "",
  exclusiveMinimum: "",
  exclusiveMaximum: "",
  multipleOf: "",
  minLength: "",
  maxLength: "",
  pattern: "",
  enum: "const",
  minItems: "",
  maxItems: "",
  uniqueItems: "",
  listType: "x-kubernetes-list-type",
  listMapKey: "listMapKeys x-kubernetes-list-map-keys",
  minProperties: "",
  maxProperties: "",
  mapType: "structType x-kubernetes-map-type",
  preserveUnknownFields:
    "XPreserveUnknownFields additionalProperties x-kubernetes-preserve-unknown-fields",
  embeddedResource: "XEmbeddedResource x-kubernetes-embedded-resource",
  intOrString: "XIntOrString x-kubernetes-int-or-string",
  schemaless: "",
  nullable: "",
  optional: "",
  required: "",
  default: "",
  example: "",
  title: "",
  description: "",
  deprecated: "",
  rule: "XValidation xValidation validation",
  message: "",
  immutable: "",
  exactlyOneOf: "",
  atMostOneOf: "",
  atLeastOneOf: "",
};

/** A marker's main spelling. */
export type MarkerName = keyof typeof kindMarkers | keyof typeof valueMarkers;

const words = (text: string): string[] => text.match(/\S+/g) ?? [];

/** Every spelling of every marker. */
export const markerNames: ReadonlyMap<string, MarkerName> = new Map(
  Object.entries({ ...kindMarkers, ...valueMarkers }).flatMap(([name, others]) => {
    const capital = name in valueMarkers ? name[0]!.toUpperCase() + name.slice(1) : "";
    return words(`${name} ${others} ${capital}`).map((word) => [word, name as MarkerName] as const);
  }),
);

/** Whether a marker describes a kind rather than a value. */
export function isKindMarker(name: MarkerName): boolean {
  return name in kindMarkers;
}

/** Whether a marker only tells about a value, and refuses none. */
export function isAnnotation(name: MarkerName): boolean {
  return ["default", "deprecated", "example", "title"].includes(name);
}

/** Markers that add up when one comment has several. */
export const repeatable: ReadonlySet<string> = new Set(
  words(`resource shortName categories metadata subresource printcolumn selectablefield listMapKey
    example rule message exactlyOneOf atMostOneOf atLeastOneOf root`),
);

/** Tags of JSDoc, TSDoc, TypeDoc, JSON Schema and Go's generators, which say nothing about a CRD. */
export const documentationTags: ReadonlySet<string> = new Set(
  words(`abstract access alias alpha api arg argument async augments author beta borrows callback
    class classdesc comment constant constructor constructs copyright decorator defaultValue
    defaultvalue desc document emits event eventProperty examples exception expand experimental exports
    extends external file fileoverview fires fixme func function generated generator global hidden
    hideconstructor ignore implements import inheritDoc inheritdoc inline inner instance interface
    internal label lends license link linkcode linkplain listens member memberof method mixes mixin
    module name namespace note override overload overview package packageDocumentation param
    preserve private privateRemarks prop property protected public readonly remark remarks requires
    return returns satisfies sealed see since static summary template this throws todo TODO
    ts-check ts-expect-error ts-ignore ts-nocheck tutorial typedef typeParam var variation virtual
    warning writeOnly readOnly yield yields genclient deepcopy-gen openapi-gen patchMergeKey
    patchStrategy`),
);
