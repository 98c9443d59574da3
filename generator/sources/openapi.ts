import { stringifyJson } from "../../runtime/meta/encode.js";
import { compareText } from "../../runtime/util/text.js";
import { nameRules, refuser } from "../../runtime/manifests/crd.js";
import type { Manifest } from "../../runtime/manifests/index.js";
import { deepEqual, type Fields, isObject } from "../../runtime/util/json.js";
import { apiVersionOf, qualifiedName, type Verb } from "../../runtime/meta/resource.js";
import { shortName } from "../definitions.js";
import {
  allVerbs,
  type Api,
  type ApiResource,
  type ApiSubresource,
  groupBy,
  type GroupVersion,
} from "../model.js";
import { disagreement } from "./merge.js";
import { dig, DocumentSchemas, referredName } from "./openapi-schemas.js";
import { builtInSelectableFields } from "./selectable-fields.js";

/** One method on one of a resource's paths. */
interface Operation extends GroupVersion {
  readonly plural: string;
  readonly namespaced: boolean;
  readonly subresource: string | undefined;
  readonly verb: Verb;
  readonly path: string;
  readonly details: Fields;
}

const pathPattern =
  /^\/(?:api|apis\/(?<group>[^/]+))\/(?<version>[^/]+)\/(?<watch>watch\/)?(?<namespaced>namespaces\/\{namespace\}\/)?(?<plural>[^/{]+)(?<named>\/\{[^/]+\}(?:\/(?<subresource>[^/{]+))?)?$/;
const collectionVerbs = { get: "list", post: "create", delete: "deletecollection" } as const;
const objectVerbs = {
  get: "get",
  post: "create",
  put: "update",
  patch: "patch",
  delete: "delete",
} as const;
const builtInPackages = /^io\.k8s\.(api|apiextensions-apiserver|kube-aggregator)\./;

/** Adds the resources that `/openapi/v3` documents describe, and their definitions. */
export function addOpenApi(api: Api, documents: readonly Manifest[]): void {
  const parts = documents.flatMap((document) =>
    [...groupBy(operationsOf(document), apiVersionOf)].map(([apiVersion, operations]) => {
      const { group, version } = operations[0]!;
      const context = {
        document,
        schemas: new DocumentSchemas(document, `${group}.${version}`),
        listsWatches: operations.some(({ verb }) => verb === "watch"),
      };
      const byPlural = [...groupBy(operations, ({ plural }) => plural).values()];
      const resources = byPlural.flatMap((own) => readResource(own, context) ?? []);
      return { ...context, apiVersion, resources };
    }),
  );
  for (const [first, ...others] of groupBy(parts, ({ apiVersion }) => apiVersion).values()) {
    for (const { schemas, document } of others) {
      for (const [name, definition] of schemas.definitions) {
        if (deepEqual(first!.schemas.definitions.get(name) ?? definition, definition)) continue;
        throw disagreement(shortName(name), first!.document.placeOf(), document.placeOf());
      }
    }
  }
  // An extension server repeats built-in definitions as they were when it was compiled.
  const order = ({ apiVersion, resources }: (typeof parts)[number]): string =>
    `${resources.some(({ builtIn }) => builtIn) ? 0 : 1}${apiVersion}`;
  for (const { resources, schemas } of parts.sort((a, b) => compareText(order(a), order(b)))) {
    api.resources.push(...resources);
    for (const [name, definition] of schemas.definitions) {
      if (!api.definitions.has(name)) api.definitions.set(name, definition);
    }
  }
}

function* operationsOf({ object }: Manifest): Iterable<Operation> {
  for (const [path, item] of Object.entries(isObject(object.paths) ? object.paths : {})) {
    const parts = pathPattern.exec(path)?.groups;
    if (!parts) continue;
    for (const [method, verb] of Object.entries(parts.named ? objectVerbs : collectionVerbs)) {
      const details = dig(item, method);
      if (!isObject(details)) continue;
      yield {
        group: parts.group ?? "",
        version: parts.version!,
        plural: parts.plural!,
        namespaced: parts.namespaced !== undefined,
        subresource: parts.subresource,
        verb: parts.watch ? "watch" : verb,
        path,
        details,
      };
    }
  }
}

interface Context {
  readonly document: Manifest;
  readonly schemas: DocumentSchemas;
  /** Whether the document has `/watch/` paths, which those of custom resources never do. */
  readonly listsWatches: boolean;
}

function readResource(operations: readonly Operation[], context: Context): ApiResource | undefined {
  const { document, schemas } = context;
  const own = operations.filter(({ subresource }) => subresource === undefined);
  const body = bodyOf(own, schemas);
  if (body === undefined) return undefined;
  const raw = schemas.raw(body)!;
  const { group, version, plural, path } = own[0]!;
  const kind = String(
    own
      .map(({ details }) => dig(details, "x-kubernetes-group-version-kind", "kind"))
      .find(Boolean) ??
      dig([raw["x-kubernetes-group-version-kind"]].flat()[0], "kind") ??
      shortName(body),
  );
  for (const [what, value] of Object.entries({ group: group || "core", version, plural, kind })) {
    const [pattern, rule] = nameRules[what as keyof typeof nameRules];
    if (!pattern.test(value)) {
      refuser(document)(
        ["paths", path],
        `has the ${what} ${JSON.stringify(value)}, which must be ${rule}`,
      );
    }
  }

  const patch = own.find(({ verb }) => verb === "patch");
  const patchTypes = dig(patch?.details, "requestBody", "content");
  const strategicMerge = dig(patchTypes, "application/strategic-merge-patch+json") !== undefined;
  const reversedName = `${group.split(".").reverse().join(".")}.${version}.${kind}`;
  const custom =
    patch !== undefined && !strategicMerge && body === reversedName && isSelfContained(raw);
  const builtIn = !custom && builtInPackages.test(body) && /^[^.]*$|\.k8s\.io$/.test(group);
  const verbs = verbsOf(own);
  const watches = !context.listsWatches && patch !== undefined && verbs.includes("list");

  const subresources = [...groupBy(operations, ({ subresource }) => subresource)]
    .flatMap(([name, operations]): ApiSubresource[] => {
      if (name === undefined) return [];
      const body = custom ? undefined : bodyOf(operations, schemas);
      const verbs = verbsOf(operations);
      return [{ name, verbs, ...(body && { body: schemas.define(body) }) }];
    })
    .sort((a, b) => compareText(a.name, b.name));
  const selectableFields = builtIn
    ? builtInSelectableFields.get(qualifiedName({ group, plural }))
    : [raw["x-kubernetes-selectable-fields"] ?? []]
        .flat()
        .map((field) => String(dig(field, "fieldPath")).replace(/^\./, ""));

  return {
    group,
    version,
    kind,
    plural,
    scope: operations.some(({ namespaced }) => namespaced) ? "Namespaced" : "Cluster",
    verbs: allVerbs.filter((verb) => verbs.includes(verb) || (verb === "watch" && watches)),
    subresources,
    builtIn,
    strategicMerge,
    custom,
    ...(selectableFields?.length && { selectableFields }),
    // OpenAPI does not say where a custom resource keeps its replicas.
    ...(custom &&
      subresources.some(({ name }) => name === "scale") && {
        scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
      }),
    schema: custom ? schemas.custom(body) : { $ref: schemas.define(body) },
    origin: () => document.placeOf(["paths", path]),
  };
}

const verbsOf = (operations: readonly Operation[]): Verb[] =>
  allVerbs.filter((verb) => operations.some((operation) => operation.verb === verb));

/** Whether a schema refers to nothing but the meta types, as a custom resource's never does. */
const isSelfContained = (schema: Fields): boolean =>
  !/"\$ref":"#\/components\/schemas\/(?!io\.k8s\.apimachinery\.pkg\.apis\.meta\.v1\.ObjectMeta")/.test(
    stringifyJson(schema),
  );

/** The name of the schema of the object that some operations read or write. Streams have none. */
function bodyOf(operations: readonly Operation[], schemas: DocumentSchemas): string | undefined {
  const nameIn = (schema: unknown): string | undefined => {
    const reference = dig(schema, "$ref") ?? dig([dig(schema, "allOf")].flat()[0], "$ref");
    const name = typeof reference === "string" ? referredName(reference) : undefined;
    return name !== undefined && schemas.raw(name) ? name : undefined;
  };
  const nameInContent = (content: unknown): string | undefined =>
    Object.values(isObject(content) ? content : {})
      .map((media) => nameIn(dig(media, "schema")))
      .find(Boolean);

  for (const wanted of ["create", "update", "get", "patch", "list"]) {
    for (const { verb, details } of operations) {
      if (verb !== wanted) continue;
      const takes =
        verb === "patch" ? undefined : nameInContent(dig(details, "requestBody", "content"));
      const name = takes ?? nameInContent(dig(details, "responses", "200", "content"));
      if (name === undefined) continue;
      return verb === "list"
        ? nameIn(dig(schemas.raw(name), "properties", "items", "items"))
        : name;
    }
  }
  return undefined;
}
