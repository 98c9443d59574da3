import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { Collection } from "../../runtime/client/collection.js";
import { Paths } from "../../runtime/client/paths.js";
import { Trail } from "../../runtime/watch/trail.js";
import { newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";

describeWithPlane("the trail of a watch from a resourceVersion", {}, (plane) => {
  test("is contradicted only by a history other than the one that it saw", async () => {
    const { connection } = plane;
    const namespace = await newNamespace(connection);
    const maps = connection.client(configMaps, namespace);
    const selection = { labelSelector: "!left" };
    const source = new Collection(connection, new Paths(configMaps, namespace), selection);
    const versionOf = ({ metadata }) => metadata.resourceVersion;
    const check = (trail, at) =>
      trail.contradiction(source, versionOf(at), new AbortController().signal);

    const start = await maps.list();
    const a = await maps.create({ metadata: { name: "a" } });
    const other = await maps.create({ metadata: { name: "other", labels: { left: "" } } });
    const left = await maps.patch("a", { metadata: { labels: { left: "" } } });
    const b = await maps.create({ metadata: { name: "b" } });
    await maps.delete("b");
    const added = Trail.of({ type: "ADDED", object: a });
    const impostor = { metadata: { ...a.metadata, uid: "another" } };

    expect(await check(added, other)).toBeUndefined();
    expect(await check(Trail.of({ type: "DELETED", object: left }), left)).toBeUndefined();
    expect(await check(added, left)).toBe(`${namespace}/a`);
    expect(await check(Trail.of({ type: "ADDED", object: impostor }), a)).toBe(`${namespace}/a`);
    expect(await check(Trail.of({ type: "DELETED", object: a }), a)).toBe(`${namespace}/a`);
    expect(await check(new Trail(versionOf(start)), b)).toBe(`${namespace}/b`);
  });
});
