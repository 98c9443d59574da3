import { expect } from "vitest";
import { schemas } from "../servers.js";
import { fails, row, succeeds } from "./row.js";

const aggregated = {
  accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json",
};
const ALL = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];

/** Servers list groups and resources in orders of their own, so these rows pick what they compare. */
const picked = { compare: false };

export default [
  row("prefers a group's stable version", ({ send }) =>
    succeeds(send("GET", "/apis/test.example.com"), {
      preferredVersion: { version: "v1" },
      versions: [{}, { version: "v1beta1" }],
    }),
  ),
  row(
    "lists the core version and the groups",
    async ({ send }) => {
      await succeeds(send("GET", "/api"), { versions: ["v1"] });
      const { groups } = await succeeds(send("GET", "/apis"));
      const expected = schemas
        .flatMap(({ resources }) => resources.map(({ resource }) => resource.group))
        .filter(Boolean);
      expect(new Set(groups.map(({ name }) => name))).toEqual(new Set(expected));
    },
    picked,
  ),
  row(
    "lists resources and subresources",
    async ({ send }) => {
      const { resources } = await succeeds(send("GET", "/apis/test.example.com/v1"), {
        groupVersion: "test.example.com/v1",
      });
      const find = (wanted) => resources.find(({ name }) => name === wanted);
      expect(find("widgets")).toMatchObject({
        singularName: "widget",
        namespaced: true,
        kind: "Widget",
        shortNames: ["wg"],
        categories: ["toys"],
      });
      expect(find("gizmos").verbs.toSorted()).toEqual(ALL);
      expect(find("widgets/scale")).toMatchObject({
        group: "autoscaling",
        kind: "Scale",
        verbs: ["get", "patch", "update"],
      });
    },
    picked,
  ),
  row(
    "aggregates groups, versions and resources",
    async ({ send }) => {
      const { items } = await succeeds(send("GET", "/apis", undefined, {}, aggregated), {
        kind: "APIGroupDiscoveryList",
      });
      const { versions } = items.find(({ metadata }) => metadata.name === "test.example.com");
      expect(versions).toMatchObject([
        { version: "v1", freshness: "Current" },
        { version: "v1beta1" },
      ]);
      const widgets = versions[0].resources.find(({ resource }) => resource === "widgets");
      expect(widgets).toMatchObject({
        scope: "Namespaced",
        responseKind: { group: "test.example.com", kind: "Widget" },
      });
      expect(widgets.subresources.map(({ subresource }) => subresource).sort()).toEqual([
        "scale",
        "status",
      ]);
    },
    picked,
  ),
  row(
    "aggregates the core group apart",
    async ({ send }) => {
      const { items } = await succeeds(send("GET", "/api", undefined, {}, aggregated));
      const pods = items[0].versions[0].resources.find(({ resource }) => resource === "pods");
      expect(pods).toMatchObject({ shortNames: ["po"], verbs: ALL, responseKind: { kind: "Pod" } });
      expect(pods.subresources).toContainEqual({
        subresource: "eviction",
        responseKind: { group: "policy", version: "v1", kind: "Eviction" },
        verbs: ["create"],
      });
    },
    picked,
  ),
  row(
    "tells its version",
    ({ send }) => succeeds(send("GET", "/version"), { major: "1", minor: "34" }),
    picked,
  ),
  row(
    "does not find an unknown group, version or resource",
    async ({ send }) => {
      for (const path of [
        "/apis/none.example.com/v1",
        "/apis/test.example.com/v9/widgets",
        "/api/v1/nothings",
      ]) {
        expect((await send("GET", path)).code).toBe(404);
      }
    },
    picked,
  ),
  row(
    "does not find a resource in the wrong scope",
    async ({ send }) => {
      for (const path of [
        "/api/v1/namespaces/default/nodes",
        "/api/v1/configmaps/a",
        "/apis/test.example.com/v1/namespaces/default/gizmos",
      ]) {
        expect((await send("GET", path)).code).toBe(404);
      }
    },
    picked,
  ),
  row("refuses a verb that a resource lacks", ({ client }) =>
    fails(client("namespaces").deleteAll({ labelSelector: "none" }), 405, "MethodNotAllowed"),
  ),
];
