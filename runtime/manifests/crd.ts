import { dns1035Label, dnsSubdomain } from "../meta/names.js";
import { type Fields, getField, isObject } from "../util/json.js";
import type { ObjectMeta } from "../meta/object.js";
import type { Scope } from "../meta/resource.js";
import type { JsonSchema, PrinterColumn, ResourceSchema } from "../meta/schema.js";
import { keepUnknownFields, mismatch, readSchema, type Refuse } from "./crd-schema.js";
import { InputError } from "../meta/reading/error.js";
import { type Manifest, unrenderedTemplate } from "../meta/reading/parse.js";
import type { Path } from "../meta/reading/yaml.js";

/** A CustomResourceDefinition in its `v1` form. Fields that are not listed here are kept. */
export interface Crd {
  apiVersion: "apiextensions.k8s.io/v1";
  kind: "CustomResourceDefinition";
  metadata: ObjectMeta & { name: string };
  spec: {
    group: string;
    scope: Scope;
    names: Pick<ResourceSchema, "singular" | "listKind" | "shortNames" | "categories"> & {
      kind: string;
      plural: string;
    };
    versions: CrdVersion[];
    conversion?: Fields;
  };
}

/** One version of a CRD. */
export interface CrdVersion {
  name: string;
  served: boolean;
  storage: boolean;
  deprecated?: boolean;
  deprecationWarning?: string;
  schema: { openAPIV3Schema: JsonSchema };
  subresources?: { status?: object; scale?: NonNullable<ResourceSchema["scale"]> };
  selectableFields?: { jsonPath: string }[];
  additionalPrinterColumns?: PrinterColumn[];
}

const label = dns1035Label.pattern;
const labelRule = "up to 63 lower-case letters, digits and dashes, starting with a letter";

/** What the server asks of the names that become paths and identifiers, and how to say it. */
export const nameRules = {
  group: [dnsSubdomain.pattern, "a lower-case domain name"],
  version: [label, labelRule],
  plural: [label, labelRule],
  kind: [new RegExp(label, "i"), labelRule.replace("lower-case ", "")],
  scope: [/^(Namespaced|Cluster)$/, "Namespaced or Cluster"],
} as const satisfies Record<string, [RegExp, string]>;

/** Says something of a field, after its file, its line and its path within a manifest. */
export function describeField(manifest: Manifest, path: Path, problem: string): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
  return `${manifest.placeOf(path)}: ${steps.join("").slice(1)} ${problem}`;
}

/** Makes errors about a manifest's fields. */
export function refuser(manifest: Manifest): Refuse {
  return (path, problem) => {
    throw new InputError(describeField(manifest, path, problem));
  };
}

/**
 * The CRD that a manifest holds, checked, or nothing for any other kind. A `v1beta1` one becomes
 * `v1`, and what the server added to an exported one is dropped. So are schema keywords that the
 * server does not know, whose paths go to `onUnknown`. Throws `InputError`.
 */
export function readCrd(manifest: Manifest, onUnknown?: (path: Path) => void): Crd | undefined {
  const { object } = manifest;
  if (object.kind !== "CustomResourceDefinition") return undefined;
  const refuse: Refuse = refuser(manifest);

  const get = (path: Path): unknown =>
    path.reduce<unknown>((value, step) => getField((value ?? {}) as Fields, `${step}`), object) ??
    undefined;

  /** The value at a path, which must be of a type or, if it is optional, absent. */
  function field<T>(path: Path, type: string, optional = false): T {
    const value = get(path);
    const actual = Array.isArray(value) ? "list" : isObject(value) ? "mapping" : typeof value;
    if (actual !== type && !(optional && value === undefined)) refuse(path, mismatch(type, value));
    return value as T;
  }

  function name(path: Path, [pattern, rule]: readonly [RegExp, string]): string {
    const value = field<string>(path, "string");
    if (pattern.test(value)) return value;
    return refuse(
      path,
      value.includes("{{") ? unrenderedTemplate : `must be ${rule}, not ${JSON.stringify(value)}`,
    );
  }

  const apiVersions = /^apiextensions\.k8s\.io\/v1(beta1)?$/;
  const isLegacy = name(["apiVersion"], [apiVersions, "apiextensions.k8s.io/v1"]).endsWith("beta1");
  const group = name(["spec", "group"], nameRules.group);
  const kind = name(["spec", "names", "kind"], nameRules.kind);
  const plural = name(["spec", "names", "plural"], nameRules.plural);
  const scope =
    isLegacy && !get(["spec", "scope"]) ? "Namespaced" : name(["spec", "scope"], nameRules.scope);
  for (const key of ["singular", "listKind"]) field(["spec", "names", key], "string", true);
  for (const key of ["shortNames", "categories"]) {
    const path = ["spec", "names", key];
    field<unknown[] | undefined>(path, "list", true)?.forEach((_, i) =>
      field([...path, i], "string"),
    );
  }
  const keepsUnknown = field(["spec", "preserveUnknownFields"], "boolean", true) ?? isLegacy;

  /** Reads the version at a path or, without one, a `v1beta1` CRD's only version. */
  function version(path?: Path): CrdVersion {
    // Before v1, what all versions share could be given once.
    const own = (key: string, shared = key): Path =>
      path && (!isLegacy || get([...path, key])) ? [...path, key] : ["spec", shared];

    const schemaPath = [...own("schema", "validation"), "openAPIV3Schema"];
    const given = field(schemaPath, "mapping", true);
    const dialect = isLegacy ? "v1beta1" : "crd";
    const schema = readSchema(given, schemaPath, refuse, { dialect, onUnknown });
    if (keepsUnknown || !given) {
      schema.type ??= "object";
      keepUnknownFields(schema);
      if (schema.properties?.metadata) schema.properties.metadata = { type: "object" };
    }

    const subresources: CrdVersion["subresources"] = {};
    const [status, scale] = [
      [...own("subresources"), "status"],
      [...own("subresources"), "scale"],
    ];
    if (field(status, "mapping", true)) subresources.status = {};
    if (field(scale, "mapping", true)) {
      for (const key of ["specReplicasPath", "statusReplicasPath"])
        field([...scale, key], "string");
      subresources.scale = field(scale, "mapping");
    }
    const selectable = own("selectableFields");
    const selectableFields = field<unknown[] | undefined>(selectable, "list", true)?.map(
      (_, i) => ({
        jsonPath: field<string>([...selectable, i, "jsonPath"], "string"),
      }),
    );
    const columns = field<Fields[] | undefined>(own("additionalPrinterColumns"), "list", true);
    if (path) {
      field([...path, "deprecated"], "boolean", true);
      field([...path, "deprecationWarning"], "string", true);
    }
    return {
      ...(path && field<Fields>(path, "mapping")),
      name: name(path ? [...path, "name"] : ["spec", "version"], nameRules.version),
      served: !path || field<boolean>([...path, "served"], "boolean", true) === true,
      storage: !path || field<boolean>([...path, "storage"], "boolean", true) === true,
      schema: { openAPIV3Schema: schema },
      subresources,
      ...(selectableFields && { selectableFields }),
      ...(isLegacy && columns && { additionalPrinterColumns: columns.map(currentColumn) }),
    };
  }

  const listed = field<unknown[] | undefined>(["spec", "versions"], "list", isLegacy) ?? [];
  if (listed.length === 0 && !isLegacy) refuse(["spec", "versions"], "must hold a version");
  const versions = listed.length
    ? listed.map((_, i) => version(["spec", "versions", i]))
    : [version()];
  versions.forEach((each, index) => {
    if (versions.findIndex((other) => other.name === each.name) < index) {
      refuse(["spec", "versions", index, "name"], `repeats ${each.name}; list each version once`);
    }
  });

  const { labels, annotations } =
    field<ObjectMeta | undefined>(["metadata"], "mapping", true) ?? {};
  const conversion = field<Fields | undefined>(["spec", "conversion"], "mapping", true);
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${plural}.${group}`,
      ...(labels && { labels }),
      ...(annotations && { annotations }),
    },
    spec: {
      group,
      scope: scope as Scope,
      names: { ...field<Fields>(["spec", "names"], "mapping"), kind, plural },
      versions,
      ...(conversion && { conversion: isLegacy ? currentConversion(conversion) : conversion }),
    },
  };
}

function currentColumn(column: Fields | null): PrinterColumn {
  const { JSONPath: jsonPath, ...rest } = column ?? {};
  return { ...rest, jsonPath } as PrinterColumn;
}

function currentConversion(conversion: Fields): Fields {
  const { strategy, webhookClientConfig, conversionReviewVersions = ["v1beta1"] } = conversion;
  if (strategy !== "Webhook") return { strategy: "None" };
  return { strategy, webhook: { clientConfig: webhookClientConfig, conversionReviewVersions } };
}
