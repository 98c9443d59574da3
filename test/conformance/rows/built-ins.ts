import { expect } from "vitest";
import {
  container,
  deployment,
  fails,
  isInvalid,
  namesOf,
  ownersOf,
  ownWords,
  pod,
  row,
  specOf,
  succeeds,
} from "./row.js";

const scheduled = pod({ nodeName: "node" });
const eviction = (more) => ({
  apiVersion: "policy/v1",
  kind: "Eviction",
  metadata: { name: "a" },
  ...more,
});
const secondsLeft = ({ metadata }) => (Date.parse(metadata.deletionTimestamp) - Date.now()) / 1000;

export default [
  row("drops unknown fields, nulls and empty collections", async ({ maps }) => {
    const { body, warnings } = await maps.create({ Data: { a: "1" }, data: {}, immutable: null });
    expect([Object.keys(body).sort(), warnings.length]).toEqual([
      ["apiVersion", "kind", "metadata"],
      1,
    ]);
  }),
  row(
    "refuses a value of the wrong Go type",
    async ({ maps, deployments }) => {
      await fails(maps.create({ data: { a: 1 } }), 400, "BadRequest");
      await fails(maps.create({ binaryData: { a: "not base64" } }), 400, "BadRequest");
      for (const replicas of ["1", 1.5, 2 ** 31])
        await fails(deployments.create(deployment({ replicas })), 400, "BadRequest");
    },
    ownWords,
  ),
  row("writes quantities in canonical form", async ({ client }) => {
    const given = [
      0.5,
      "1024Mi",
      "1.5Gi",
      "1000",
      "2000m",
      "0.1Ki",
      "1e3",
      "12e6",
      "1500e-3",
      "100M",
      "0.0",
      "1000Ki",
      "0.5Ki",
    ];
    const hard = Object.fromEntries(
      given.map((value, i) => [`example.com/r${String(i).padStart(2, "0")}`, value]),
    );
    const { spec } = await succeeds(
      client("limitranges").create({ spec: { limits: [{ type: "Pod", max: hard }] } }),
    );
    expect(Object.values(spec.limits[0].max).slice(0, 5)).toEqual([
      "500m",
      "1Gi",
      "1536Mi",
      "1k",
      "2",
    ]);
  }),
  row("refuses a malformed quantity", ({ deployments }) =>
    fails(
      deployments.create(
        deployment({}, { containers: [container("a", { resources: { limits: { cpu: "1x" } } })] }),
      ),
      400,
      "BadRequest",
    ),
  ),
  row(
    "insists on six digits in a MicroTime, and moves it to UTC",
    async ({ client }) => {
      const leases = client("leases");
      await fails(
        leases.create({ spec: { renewTime: "2024-01-01T00:00:00.000Z" } }),
        400,
        "BadRequest",
      );
      expect(
        await specOf(leases.create({ spec: { renewTime: "2024-01-01T01:00:00.123456+01:00" } })),
      ).toEqual({ renewTime: "2024-01-01T00:00:00.123456Z" });
    },
    ownWords,
  ),
  row("turns a Secret's stringData into data", async ({ secrets }) => {
    const secret = await secrets.given({ data: { a: "eA==", b: "eA==" }, stringData: { b: "é" } });
    expect([secret.data, secret.stringData, secret.type]).toEqual([
      { a: "eA==", b: "w6k=" },
      undefined,
      "Opaque",
    ]);
    await succeeds(secrets.merge({ stringData: { a: "y" } }), { data: { a: "eQ==" } });
  }),
  row("leaves applied stringData behind when it is dropped", async ({ secrets }) => {
    expect(ownersOf(await succeeds(secrets.apply("m", { stringData: { a: "x" } })))).toEqual({
      m: { "f:stringData": { "f:a": {} } },
    });
    await succeeds(secrets.apply("m", {}), { data: { a: "eA==" } });
  }),
  row("keeps a Secret's type", async ({ secrets }) => {
    await secrets.given();
    await isInvalid(secrets.merge({ type: "example.com/x" }), "type");
  }),
  row("keeps what is immutable", async ({ maps, secrets }) => {
    for (const client of [maps, secrets]) {
      await client.given({ immutable: true });
      await isInvalid(client.merge({ immutable: false, data: { a: "eA==" } }), "immutable", "data");
      await succeeds(client.merge({ metadata: { labels: { a: "b" } } }));
    }
  }),
  row("checks the keys of a ConfigMap and a Secret", async ({ maps, secrets }) => {
    for (const client of [maps, secrets])
      await isInvalid(
        client.create({ data: { "a/b": "", "..c": "", "d.E_-": "" } }),
        "data[a/b]",
        "data[..c]",
      );
  }),
  row("holds a ConfigMap and a Secret to 1 MiB", async ({ maps, secrets }) => {
    const text = "x".repeat(2 ** 20 + 1);
    await isInvalid(maps.create({ data: { a: text } }), "[]");
    await isInvalid(secrets.create({ stringData: { a: text } }), "data");
  }),
  row("adds an ephemeral container, and changes nothing else", async ({ pods }) => {
    await pods.given(pod());
    const patch = {
      metadata: { labels: { more: "x" } },
      spec: { ephemeralContainers: [container("debug")] },
    };
    const { metadata } = await succeeds(pods.merge(patch, { sub: "ephemeralcontainers" }), {
      spec: { ephemeralContainers: [{ name: "debug" }] },
    });
    expect(metadata.labels.more).toBeUndefined();
  }),
  row(
    "raises a Deployment's generation for spec and annotations, not labels",
    async ({ deployments }) => {
      await deployments.given(deployment());
      await succeeds(deployments.merge({ metadata: { labels: { a: "b" } } }), {
        metadata: { generation: 1 },
      });
      await succeeds(deployments.merge({ metadata: { annotations: { a: "b" } } }), {
        metadata: { generation: 2 },
      });
      await succeeds(deployments.merge({ spec: { replicas: 0 } }), { metadata: { generation: 3 } });
    },
  ),
  row(
    "keeps a Deployment's selector",
    async ({ deployments }) => {
      await deployments.given(deployment());
      await isInvalid(
        deployments.merge({ spec: { selector: { matchExpressions: null } } }),
        "spec.selector",
      );
    },
    ownWords,
  ),
  row("leaves zero out of a Deployment's status", async ({ deployments }) => {
    await deployments.given(deployment());
    const { status } = await succeeds(
      deployments.merge(
        { status: { replicas: 1, readyReplicas: 0, observedGeneration: 0 } },
        { sub: "status" },
      ),
    );
    expect(status).toEqual({ replicas: 1 });
  }),
  row("starts a pod as Pending, and deletes it at once if it has no node", async ({ pods }) => {
    await succeeds(pods.create({ ...pod(), status: { phase: "Running" } }), {
      status: { phase: "Pending" },
    });
    const watch = await pods.watch({
      resourceVersion: (await succeeds(pods.list())).metadata.resourceVersion,
    });
    await succeeds(pods.delete(), { kind: "Pod", metadata: { deletionGracePeriodSeconds: 0 } });
    expect(await watch.take(2)).toMatchObject([{ type: "MODIFIED" }, { type: "DELETED" }]);
  }),
  row("gives a scheduled pod a grace period, which can only shrink", async ({ pods }) => {
    await pods.given(scheduled);
    expect(
      secondsLeft(await succeeds(pods.delete(), { metadata: { deletionGracePeriodSeconds: 30 } })),
    ).toBeGreaterThan(10);
    await succeeds(pods.delete({ gracePeriodSeconds: 60 }), {
      metadata: { deletionGracePeriodSeconds: 30 },
    });
    await succeeds(pods.merge({ metadata: { labels: { a: "b" } } }));
    await succeeds(pods.delete({ gracePeriodSeconds: 0 }));
    await fails(pods.get(), 404, "NotFound");
  }),
  row("selects pods by node, and by a flag that is unset", async ({ pods }) => {
    await pods.given(scheduled);
    await pods.given({ ...pod(), metadata: { name: "b" } });
    expect(
      namesOf(
        await succeeds(pods.list({ fieldSelector: "spec.nodeName=,spec.hostNetwork=false" })),
      ),
    ).toEqual(["b"]);
  }),
  row("binds a pod once", async ({ pods, send }) => {
    await pods.given(pod());
    const bind = () =>
      send("POST", `${pods.path}/a/binding`, { metadata: { name: "a" }, target: { name: "node" } });
    await succeeds(bind(), { status: "Success" }, 201);
    await succeeds(pods.get(), {
      spec: { nodeName: "node" },
      status: { conditions: [{ type: "PodScheduled" }] },
    });
    await fails(bind(), 409, "Conflict");
  }),
  row("evicts a pod", async ({ pods, send }) => {
    const evict = (more) => send("POST", `${pods.path}/a/eviction`, eviction(more));
    await fails(evict(), 404, "NotFound");
    await pods.given(scheduled);
    await fails(evict({ metadata: { name: "b" } }), 400, "BadRequest");
    await succeeds(evict({ deleteOptions: { dryRun: ["All"] } }), {}, 201);
    expect((await succeeds(pods.get())).metadata.deletionTimestamp).toBeUndefined();
    await succeeds(evict({ deleteOptions: { gracePeriodSeconds: 5 } }), {}, 201);
    await succeeds(pods.get(), {
      metadata: { deletionGracePeriodSeconds: 5 },
      status: { conditions: [{ type: "DisruptionTarget" }] },
    });
  }),
  row("has the default namespace, which stays", async ({ client }) => {
    const namespaces = client("namespaces");
    await succeeds(namespaces.get({ name: "default" }), { status: { phase: "Active" } });
    await fails(namespaces.delete(undefined, { name: "default" }), 403, "Forbidden");
  }),
  row("labels a namespace with its name, which must be a DNS label", async ({ client }) => {
    const namespaces = client("namespaces");
    await succeeds(namespaces.create(), {
      metadata: { labels: { "kubernetes.io/metadata.name": namespaces.name } },
      spec: { finalizers: ["kubernetes"] },
    });
    await isInvalid(namespaces.create({ metadata: { name: "a.b" } }), "metadata.name");
  }),
  row("keeps a deleted namespace until it is finalized", async ({ client }) => {
    const namespaces = client("namespaces");
    await namespaces.given();
    await succeeds(namespaces.delete(), { status: { phase: "Terminating" } });
    await succeeds(namespaces.delete());
    const stuck = await succeeds(namespaces.merge({ spec: { finalizers: null } }), {
      spec: { finalizers: ["kubernetes"] },
    });
    await succeeds(namespaces.put({ ...stuck, spec: {} }, { sub: "finalize" }));
    await fails(namespaces.get(), 404, "NotFound");
  }),
  row(
    "creates nothing in a namespace that is being deleted",
    async ({ client, maps, namespace, transcript }) => {
      await client("namespaces").delete(undefined, { name: namespace });
      // The server's admission learns of it through a watch.
      await expect
        .poll(async () => (await maps.create({}, { dryRun: "All" })).code, { timeout: 30_000 })
        .toBe(403);
      transcript.length = 0;
      await fails(maps.create(), 403, "Forbidden");
    },
  ),
  row("shows an Event in both of its groups", async ({ client, namespace }) => {
    const involvedObject = { kind: "Pod", namespace, name: "p" };
    await client("events").given({
      involvedObject,
      reason: "Did",
      message: "it",
      count: 2,
      source: { component: "c" },
    });
    await succeeds(client("events.events.k8s.io").get(), {
      regarding: involvedObject,
      note: "it",
      deprecatedCount: 2,
    });
    expect(
      namesOf(
        await succeeds(client("events").list({ fieldSelector: "involvedObject.name=p,source=c" })),
      ),
    ).toEqual(["a"]);
  }),
  row("empty text is left out, unless Go holds it by a pointer", async ({ deployments }) => {
    const dnsConfig = { options: [{ name: "rotate", value: "" }] };
    const volumes = [{ name: "v", emptyDir: { medium: "" } }];
    const { spec } = await deployments.given(deployment({}, { hostname: "", dnsConfig, volumes }));
    expect(spec.template.spec).not.toHaveProperty("hostname");
    expect(spec.template.spec.dnsConfig).toEqual(dnsConfig);
  }),
  row("a role's empty rules, and a slice's endpoints, are null", async ({ client }) => {
    await succeeds(client("roles").create(), { rules: null });
    const slice = client("endpointslices").create({ addressType: "IPv4" });
    await succeeds(slice, { endpoints: null, ports: null });
  }),
  row("replicas may not be negative", async ({ deployments }) => {
    await isInvalid(deployments.create(deployment({ replicas: -1 })), "spec.replicas");
  }),
  row(
    "a Service repeats neither a port nor a port's name",
    async ({ client }) => {
      const ports = [
        { name: "a", port: 1 },
        { name: "a", port: 2 },
        { name: "b", port: 2, protocol: "TCP" },
        { name: "c", port: 2, protocol: "UDP" },
      ];
      const answer = client("services").create({ spec: { ports } });
      await isInvalid(answer, "spec.ports[1].name", "spec.ports[2]");
    },
    ownWords,
  ),
  row(
    "a binding's role is fixed",
    async ({ client }) => {
      const bindings = client("rolebindings");
      const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "a" };
      await bindings.given({ roleRef });
      await isInvalid(bindings.merge({ roleRef: { name: "b" } }), "roleRef");
    },
    ownWords,
  ),
  row("embedded raw data is owned as a whole", async ({ client }) => {
    const revision = await client("controllerrevisions").given({ revision: 1, data: { a: 1 } });
    expect(revision.metadata.managedFields[0].fieldsV1["f:data"]).toEqual({});
  }),
  row("a write to an Event forgets the other group's owners", async ({ client, namespace }) => {
    const labelled = (value) => ({ metadata: { labels: { k: value } } });
    await client("events").given({ ...labelled("1"), involvedObject: { namespace } });
    const { metadata } = await succeeds(client("events.events.k8s.io").apply("m", labelled("2")));
    expect(metadata.managedFields).toMatchObject([{ manager: "m" }]);
  }),
];
