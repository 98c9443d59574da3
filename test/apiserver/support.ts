import { request } from "node:https";
import { text } from "node:stream/consumers";
import { schemas } from "../conformance/servers.js";

/** The conformance fixtures' kinds, one to compute, and one with CEL rules. */
const usage = {
  group: "test.example.com",
  version: "v1",
  kind: "Usage",
  plural: "usages",
  scope: "Namespaced",
};
const count = { type: "integer" };
export const moreSchemas = {
  definitions: {},
  resources: [
    {
      resource: { ...usage, kind: "Meter", plural: "meters" },
      custom: true,
      schema: {
        type: "object",
        properties: {
          reading: {
            ...count,
            description: "What the dial shows.",
            "x-kubernetes-validations": [
              { rule: "self % 2 == 0", message: "must be even" },
              { rule: "self >= oldSelf", message: "cannot go back" },
            ],
          },
        },
      },
    },
    {
      resource: usage,
      custom: true,
      printerColumns: [{ name: "Widgets", type: "integer", jsonPath: ".widgets" }],
      schema: {
        type: "object",
        properties: {
          widgets: count,
          askedBy: { type: "string" },
          limit: { ...count, default: 5 },
        },
      },
    },
  ],
};
export const testSchemas = [schemas[1], moreSchemas];

const resourceOf = (plural, version = "v1") =>
  testSchemas
    .flatMap(({ resources }) => resources.map(({ resource }) => resource))
    .find((each) => each.plural === plural && each.version === version);

export const [widgets, gizmos, blobs, usages] = ["widgets", "gizmos", "blobs", "usages"].map(
  (plural) => resourceOf(plural),
);
export const meters = resourceOf("meters");
export const oldGizmos = resourceOf("gizmos", "v1beta1");

export const V1 = "/apis/test.example.com/v1";
export const PATIENCE = { timeout: 30_000, interval: 50 };
export const named = (name, rest = {}) => ({ metadata: { name }, ...rest });
export const namesOf = ({ items }) => items.map(({ metadata }) => metadata.name);

/** Sends a request straight to an API server on loopback, and gives its answer unread. */
export function open({ port, ca }, path, { body, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const target = { host: "127.0.0.1", port, ca, path, agent: false };
    request({ ...target, ...options }, resolve)
      .on("error", reject)
      .end(body);
  });
}

/** Like `open`, with the answer read. */
export async function ask(server, path, options) {
  const response = await open(server, path, options);
  const body = await text(response);
  const { statusCode: code, headers } = response;
  return { code, headers, body: body.startsWith("{") ? JSON.parse(body) : body };
}
