import { once } from "node:events";
import { createServer } from "node:https";

export const group = "wardle.example.com";
const base = `/apis/${group}/v1`;
const prefix = "com.example.wardle.pkg.apis.v1";
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const objectMeta = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

function operation(kind, action, body = kind) {
  const content = { "application/json": { schema: ref(`${prefix}.${body}`) } };
  return {
    "x-kubernetes-action": action,
    "x-kubernetes-group-version-kind": { group, version: "v1", kind },
    ...(action === "post" && { requestBody: { content } }),
    responses: { 200: { description: "OK", content } },
  };
}

const head = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { allOf: [ref(objectMeta)], default: {} },
};

/** A read-only kind with a recursive type, and a create-only one. */
export const document = {
  openapi: "3.0.0",
  info: { title: "Wardle", version: "1" },
  paths: {
    [`${base}/namespaces/{namespace}/flunders`]: {
      get: operation("Flunder", "list", "FlunderList"),
    },
    [`${base}/namespaces/{namespace}/flunders/{name}`]: { get: operation("Flunder", "get") },
    [`${base}/probes`]: { post: operation("Probe", "post") },
  },
  components: {
    schemas: {
      [objectMeta]: { type: "object", properties: { name: { type: "string" } } },
      [`${prefix}.Flunder`]: {
        type: "object",
        properties: { ...head, tree: { allOf: [ref(`${prefix}.Tree`)] } },
      },
      [`${prefix}.FlunderList`]: {
        type: "object",
        properties: { items: { type: "array", items: ref(`${prefix}.Flunder`) } },
      },
      [`${prefix}.Probe`]: { type: "object", properties: { ...head, target: { type: "string" } } },
      [`${prefix}.Tree`]: {
        type: "object",
        required: ["size"],
        properties: {
          size: { type: "integer", default: 0 },
          branches: { type: "array", items: ref(`${prefix}.Tree`) },
        },
      },
    },
  },
};

export const flunder = {
  apiVersion: `${group}/v1`,
  kind: "Flunder",
  metadata: { name: "one", namespace: "default" },
  tree: { size: 1, branches: [{ size: 2 }] },
};

const routes = {
  "/openapi/v3": { paths: { [base.slice(1)]: { serverRelativeURL: `/openapi/v3${base}?hash=1` } } },
  [`/openapi/v3${base}`]: document,
  [base]: {
    apiVersion: "v1",
    kind: "APIResourceList",
    groupVersion: `${group}/v1`,
    resources: [
      {
        name: "flunders",
        singularName: "flunder",
        kind: "Flunder",
        namespaced: true,
        verbs: ["get", "list"],
      },
      {
        name: "probes",
        singularName: "probe",
        kind: "Probe",
        namespaced: false,
        verbs: ["create"],
      },
    ],
  },
  [`${base}/namespaces/default/flunders/one`]: flunder,
};

/** Serves the group on loopback, and registers it with a control plane. */
export async function startExtensionServer(plane) {
  const server = createServer(await plane.ca.issueServer(), (request, response) => {
    const body = routes[request.url.split("?")[0]];
    response
      .writeHead(body ? 200 : 404, { "content-type": "application/json" })
      .end(JSON.stringify(body ?? {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const service = { namespace: "default", name: "wardle" };
  await plane.apply(
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: service,
      spec: { type: "ExternalName", externalName: "localhost" },
    },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: `v1.${group}` },
      spec: {
        group,
        version: "v1",
        groupPriorityMinimum: 1000,
        versionPriority: 10,
        insecureSkipTLSVerify: true,
        service: { ...service, port: server.address().port },
      },
    },
  );
  return () => {
    server.close();
    server.closeAllConnections();
  };
}
