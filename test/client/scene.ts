import { Clientset } from "kubeloom/kubernetes";
import { beforeAll, beforeEach, expect } from "vitest";
import { newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { gadgetKind } from "../support/gadgets.js";

const gadget = gadgetKind();
const twin = gadgetKind("twin.example.com");
export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
export const collect = async (iterable) => {
  const all = [];
  for await (const each of iterable) all.push(each);
  return all;
};
export const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
export const containers = [
  { name: "app", image: "app:1" },
  { name: "side", image: "side:1" },
];

let plane;
export let kube, namespace, maps, gadgets;

/** A suite on a real apiserver, in which each test has its own `namespace`, `maps` and `gadgets`. */
export function describeClient(name, body) {
  describeWithPlane(name, { crds: [gadget.crd, twin.crd] }, (started) => {
    plane = started;
    beforeAll(() => void (kube = new Clientset(plane.connection)));
    beforeEach(async () => {
      namespace = await newNamespace(plane.connection);
      maps = kube.coreV1.configMaps(namespace);
      gadgets = plane.connection.client(gadget.resource, namespace);
    });
    body(plane);
  });
}

export const make = (name, more = {}) =>
  maps.create({ metadata: { name, labels: more.labels }, data: more.data });
export const makeAll = (names) => Promise.all([...names].map((name) => make(name)));

/** The same clients, through a connection that shows each request to `onRequest` first. */
export const spied = (onRequest) =>
  new Clientset(
    plane.connection.with({
      middleware: [async (request, next) => (await onRequest(request), next(request))],
    }),
  );
