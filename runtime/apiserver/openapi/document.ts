import type { Verb } from "../../meta/resource.js";
import { type Fields, getField } from "../../util/json.js";
import type { Kind } from "../kinds/kind.js";
import { patchTypesOf } from "../request.js";
import { type Component, Components } from "./components.js";

const WRITE_OPTIONS = ["dryRun", "fieldManager", "fieldValidation"];
const SELECTORS = ["labelSelector", "fieldSelector"];
const DELETE_OPTIONS = ["dryRun", "gracePeriodSeconds", "propagationPolicy"];

/** The method of each verb, its `x-kubernetes-action` and its parameters. */
const OPERATIONS = {
  list: ["get", "list", [...SELECTORS, "limit", "continue", "resourceVersion"]],
  create: ["post", "post", WRITE_OPTIONS],
  deletecollection: ["delete", "deletecollection", [...SELECTORS, ...DELETE_OPTIONS]],
  get: ["get", "get", []],
  update: ["put", "put", WRITE_OPTIONS],
  patch: ["patch", "patch", [...WRITE_OPTIONS, "force"]],
  delete: ["delete", "delete", DELETE_OPTIONS],
} as const;

type Operation = keyof typeof OPERATIONS;

const PARAMETER_TYPES = {
  force: "boolean",
  watch: "boolean",
  limit: "integer",
  gracePeriodSeconds: "integer",
};

/** What a path's operations take and give. */
interface Endpoint {
  readonly kind: Kind;
  readonly verbs: readonly string[];
  readonly object: Component;
  readonly list?: Component;
}

const pathOf = ({ apiVersion, resource }: Kind): string =>
  `${resource.group ? "apis" : "api"}/${apiVersion}`;

/** The OpenAPI v3 document at a path below `/openapi/v3`, such as `apis/apps/v1`. The empty path lists them. */
export function openApiAt(path: string, all: readonly Kind[], version: string): Fields | undefined {
  if (path === "") {
    const entries = all.map(pathOf).map((at) => [at, { serverRelativeURL: `/openapi/v3/${at}` }]);
    return { paths: Object.fromEntries(entries) };
  }
  const kinds = all.filter((kind) => pathOf(kind) === path);
  if (kinds.length === 0) return undefined;
  const components = new Components();
  return {
    openapi: "3.0.0",
    info: { title: "Kubernetes", version },
    paths: Object.fromEntries(kinds.flatMap((kind) => pathsOf(kind, components))),
    components: { schemas: components.schemas },
  };
}

function pathsOf(kind: Kind, components: Components): [string, Fields][] {
  const { plural, subresources = [] } = kind.resource;
  const endpoint = { kind, verbs: kind.verbs, ...components.addKind(kind) };
  const collection = `/${pathOf(kind)}${kind.namespaced ? "/namespaces/{namespace}" : ""}/${plural}`;
  const paths = [
    pathItem(collection, endpoint, "list", "create", "deletecollection"),
    pathItem(`${collection}/{name}`, endpoint, "get", "update", "patch", "delete"),
  ];
  if (kind.namespaced) paths.push(pathItem(`/${pathOf(kind)}/${plural}`, endpoint, "list"));
  for (const name of subresources) {
    const { field, verbs = ["get", "patch", "update"] satisfies Verb[] } =
      kind.subresource(name) ?? {};
    // The others take types that no schema here describes.
    if (!field && name !== "scale") continue;
    const own = field ? endpoint.object : components.addScale();
    // The server labels each operation of a custom resource with that resource's kind.
    const object = kind.source.custom ? { ...own, id: endpoint.object.id } : own;
    const path = `${collection}/{name}/${name}`;
    paths.push(pathItem(path, { kind, verbs, object }, "get", "update", "patch"));
  }
  return paths.flat();
}

function pathItem(path: string, endpoint: Endpoint, ...wanted: Operation[]): [string, Fields][] {
  const verbs = wanted.filter((verb) => endpoint.verbs.includes(verb));
  if (verbs.length === 0) return [];
  const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => {
    return { name, in: "path", required: true, schema: { type: "string" } };
  });
  const operations = verbs.map((verb) => [OPERATIONS[verb][0], operation(verb, endpoint)]);
  return [[path, { ...Object.fromEntries(operations), parameters }]];
}

function operation(verb: Operation, { kind, verbs, object, list = object }: Endpoint): Fields {
  const [, action, options] = OPERATIONS[verb];
  const names = [...options, ...(verb === "list" && verbs.includes("watch") ? ["watch"] : [])];
  const contentOf = (types: readonly string[], schema: Fields): Fields =>
    Object.fromEntries(types.map((type) => [type, { schema }]));
  const json = ({ reference }: Component): Fields => contentOf(["application/json"], reference);
  const body =
    verb === "patch"
      ? contentOf(patchTypesOf(kind.source.custom), { type: "object" })
      : (verb === "create" || verb === "update") && json(object);
  const answer = !verb.startsWith("delete") && { content: json(verb === "list" ? list : object) };
  return {
    parameters: names.map((name) => {
      return { name, in: "query", schema: { type: getField(PARAMETER_TYPES, name) ?? "string" } };
    }),
    ...(body && { requestBody: { content: body, required: true } }),
    responses: { [verb === "create" ? 201 : 200]: { description: "OK", ...answer } },
    "x-kubernetes-action": action,
    "x-kubernetes-group-version-kind": object.id,
  };
}
