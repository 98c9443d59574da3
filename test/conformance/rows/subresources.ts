import { expect } from "vitest";
import {
  deployment,
  fails,
  isInvalid,
  ownersOf,
  ownWords,
  row,
  specOf,
  succeeds,
  withMetadata,
} from "./row.js";

const status = { sub: "status" };
const scale = { sub: "scale" };
const scaleTo = (replicas, metadata) => ({
  apiVersion: "autoscaling/v1",
  kind: "Scale",
  metadata,
  spec: { replicas },
});
const condition = (type) => ({ status: { conditions: [{ type, status: "True" }] } });

export default [
  row("create drops status", async ({ widgets, deployments }) => {
    expect((await widgets.given({ status: { phase: "x" } })).status).toBeUndefined();
    expect((await deployments.given({ ...deployment(), status: { replicas: 1 } })).status).toEqual(
      {},
    );
  }),
  row("a status default shows although create drops status", async ({ rules }) => {
    await succeeds(rules.create({ spec: {}, status: { phase: "x" } }), {
      status: { phase: "New" },
    });
    await succeeds(rules.merge({ metadata: { labels: { a: "b" } } }), {
      metadata: { generation: 1 },
    });
  }),
  row("update and patch ignore status", async ({ widgets }) => {
    const old = await widgets.given({ spec: {} });
    expect(await succeeds(widgets.put({ ...old, status: { phase: "x" } }))).toEqual(old);
    expect(await succeeds(widgets.merge({ status: { phase: "x" } }))).toEqual(old);
  }),
  row("status of a custom resource changes nothing else", async ({ widgets }) => {
    const old = withMetadata(await widgets.given({ spec: {} }), {
      labels: { a: "b" },
      annotations: { a: "b" },
    });
    const updated = await succeeds(
      widgets.put({ ...old, note: "x", spec: { color: "pink" }, status: { phase: "x" } }, status),
    );
    expect(updated).toMatchObject({
      spec: { mode: "auto" },
      status: { phase: "x" },
      metadata: { generation: 1 },
    });
    expect([updated.note, updated.metadata.labels, updated.metadata.annotations]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  }),
  row(
    "status of a Deployment keeps annotations, and not labels or spec",
    async ({ deployments }) => {
      await deployments.given(deployment());
      const patch = {
        metadata: { labels: { a: "b" }, annotations: { c: "d" } },
        spec: { replicas: 5 },
        status: { replicas: 2 },
      };
      const { metadata } = await succeeds(deployments.merge(patch, status), {
        spec: { replicas: 1 },
        status: { replicas: 2 },
      });
      expect([metadata.labels, metadata.annotations, metadata.generation]).toEqual([
        undefined,
        { c: "d" },
        1,
      ]);
    },
  ),
  row("status can be read and removed", async ({ widgets }) => {
    await widgets.given();
    await widgets.merge({ status: { phase: "x" } }, status);
    await succeeds(widgets.get(status), { kind: "Widget", status: { phase: "x" } });
    expect((await succeeds(widgets.merge({ status: null }, status))).status).toBeUndefined();
  }),
  row("status conflicts on a stale version, and needs one", async ({ widgets }) => {
    await widgets.given();
    await fails(
      widgets.put({ metadata: { resourceVersion: "1" }, status: {} }, status),
      409,
      "Conflict",
    );
    await isInvalid(widgets.put({ status: {} }, status), "metadata.resourceVersion");
  }),
  row("status is validated", async ({ widgets }) => {
    await widgets.given();
    await isInvalid(
      widgets.merge({ status: { phase: "x".repeat(11), replicas: "1" } }, status),
      "status.phase",
      "status.replicas",
      ".status.replicas",
    );
    await isInvalid(
      widgets.merge({ status: { conditions: [{ type: "A" }, { type: "A" }, {}] } }, status),
      "status.conditions[1]",
      "status.conditions[2].type",
    );
  }),
  row("status is owned apart from the rest", async ({ widgets }) => {
    await widgets.apply("m", { note: "x" });
    await widgets.apply("m", { spec: { color: "red" }, ...condition("A") }, status);
    const { status: merged, metadata } = await succeeds(
      widgets.apply("n", condition("B"), status),
      { note: "x" },
    );
    expect(merged.conditions.map(({ type }) => type)).toEqual(["A", "B"]);
    expect(metadata.managedFields.map(({ subresource }) => subresource)).toEqual([
      undefined,
      "status",
      "status",
    ]);
    await fails(
      widgets.apply("n", { status: { conditions: [{ type: "A", status: "False" }] } }, status),
      409,
      "Conflict",
    );
  }),
  row("status creates nothing", ({ widgets }) =>
    fails(widgets.apply("m", { status: {} }, status), 404, "NotFound"),
  ),
  row("a missing subresource is a 404", async ({ gizmos, maps }) => {
    for (const client of [gizmos, maps]) {
      await client.given();
      await fails(client.merge({}, status), 404, "NotFound");
    }
  }),
  row(
    "status cannot be deleted",
    async ({ widgets, deployments }) => {
      for (const client of [widgets, deployments])
        await fails(client.delete(undefined, status), 405, "MethodNotAllowed");
    },
    { compare: false },
  ),
  row("scale reads a custom resource's paths", async ({ widgets }) => {
    await widgets.given({ spec: { replicas: 3 } });
    await widgets.merge({ status: { replicas: 2, selector: "a=b" } }, status);
    await succeeds(widgets.get(scale), {
      kind: "Scale",
      spec: { replicas: 3 },
      status: { replicas: 2, selector: "a=b" },
    });
  }),
  row("scale writes a Deployment's selector as text", async ({ deployments }) => {
    await deployments.given(deployment());
    await succeeds(deployments.get(scale), {
      spec: { replicas: 1 },
      status: { replicas: 0, selector: "app=a,tier in (b,c)" },
    });
  }),
  row(
    "scale sets replicas, leaves zero out and raises the generation",
    async ({ widgets, deployments }) => {
      for (const [client, object] of [
        [widgets, { spec: { replicas: 1 } }],
        [deployments, deployment()],
      ]) {
        await client.given(object);
        expect(await specOf(client.put(scaleTo(0), scale))).toEqual({});
        await succeeds(client.get(), { spec: { replicas: 0 }, metadata: { generation: 2 } });
      }
    },
  ),
  row("scale conflicts on a stale version", async ({ widgets, deployments }) => {
    for (const [client, object] of [
      [widgets, { spec: { replicas: 1 } }],
      [deployments, deployment()],
    ]) {
      await client.given(object);
      await fails(client.put(scaleTo(2, { resourceVersion: "1" }), scale), 409, "Conflict");
    }
  }),
  row("scale refuses a negative count", async ({ widgets, deployments }) => {
    await widgets.given({ spec: { replicas: 1 } });
    await isInvalid(widgets.put(scaleTo(-1), scale), ".spec.replicas");
    await deployments.given(deployment());
    await isInvalid(deployments.put(scaleTo(-1), scale), "spec.replicas");
  }),
  row("scale of an object without a count can only be set", async ({ widgets }) => {
    await widgets.given();
    await fails(widgets.get(scale), 500, "InternalError");
    await fails(widgets.merge({}, scale), 400, "BadRequest");
    await succeeds(widgets.merge({ spec: { replicas: 2 } }, scale), { spec: { replicas: 2 } });
    await succeeds(widgets.get(), { spec: { replicas: 2, mode: "auto" } });
  }),
  row("scale takes the count from its applier", async ({ deployments }) => {
    await deployments.apply("m", deployment({ replicas: 1 }));
    await fails(deployments.apply("hpa", scaleTo(2), scale), 409, "Conflict");
    await deployments.merge({ spec: { replicas: 2 } }, { ...scale, fieldManager: "hpa" });
    expect(ownersOf(await succeeds(deployments.get())).hpa).toEqual({
      "f:spec": { "f:replicas": {} },
    });
    await fails(deployments.apply("m", deployment({ replicas: 1 })), 409, "Conflict");
  }),
  row(
    "scale of a custom resource cannot be applied",
    async ({ widgets }) => {
      await widgets.given({ spec: { replicas: 1 } });
      await fails(widgets.apply("hpa", scaleTo(2), { ...scale, force: true }), 500, undefined);
    },
    ownWords,
  ),
  row("a pod's podIP and podIPs follow each other", async ({ pods }) => {
    await pods.given({ spec: { containers: [{ name: "a", image: "a" }] } });
    const write = (status) => pods.merge({ status }, { sub: "status" });
    const podIPs = [{ ip: "10.0.0.1" }, { ip: "fd00::1" }];
    await succeeds(write({ podIPs }), { status: { podIP: "10.0.0.1", podIPs } });
    const status = { podIP: "10.0.0.2", podIPs: [{ ip: "10.0.0.2" }] };
    await succeeds(write({ podIP: "10.0.0.2" }), { status });
    await succeeds(write({ podIPs }), { status });
  }),
  row("scale of a missing object is a 404", ({ deployments }) =>
    fails(deployments.put(scaleTo(1), scale), 404, "NotFound"),
  ),
];
