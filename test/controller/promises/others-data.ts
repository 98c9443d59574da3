import { controllerReference } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, secrets, services } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { eventually, gate } from "../support.js";
import { apps, decoded, deployment, newScene } from "./scene.js";

const podOf = ({ spec }) => spec.template.spec;
const CONTAINER = "/spec/template/spec/containers/0";

/** Nobody else's data is changed, and nothing is wrongly called absent. */
export function othersData(connect) {
  async function withDeployment(make) {
    const scene = await newScene(connect);
    await scene.client.create({ metadata: { name: "a" }, spec: {} });
    await scene.operate((manager) =>
      manager
        .controller(apps)
        .owns(deployments)
        .reconcile(async ({ spec }, { applyOwned }) => {
          await applyOwned(deployments, make(spec));
        }),
    );
    const children = scene.of(deployments);
    await children.waitFor("a", () => true);
    const add = (spec) =>
      children.apply(
        { metadata: { name: "a" }, spec: { template: { spec } } },
        { fieldManager: "injector" },
      );
    return { ...scene, children, add };
  }

  test.for([
    {
      edit: "a named port's number",
      operations: [{ op: "replace", path: `${CONTAINER}/ports/0/containerPort`, value: 81 }],
      taken: "ports[0]",
    },
    {
      edit: "a named port's protocol",
      operations: [{ op: "replace", path: `${CONTAINER}/ports/0/protocol`, value: "UDP" }],
      taken: "ports[0]",
    },
    {
      edit: "where a variable comes from",
      operations: [
        { op: "remove", path: `${CONTAINER}/env/0/value` },
        {
          op: "add",
          path: `${CONTAINER}/env/0/valueFrom`,
          value: { fieldRef: { fieldPath: "metadata.name" } },
        },
      ],
      taken: "env[0].valueFrom",
    },
    {
      edit: "the sort of a probe",
      operations: [
        { op: "remove", path: `${CONTAINER}/livenessProbe/httpGet` },
        { op: "add", path: `${CONTAINER}/livenessProbe/exec`, value: { command: ["true"] } },
      ],
      taken: "livenessProbe.exec",
    },
  ])("an edit of $edit is taken back, and others' additions stay", async (row) => {
    const ours = {
      ports: [{ name: "http", containerPort: 80 }],
      env: [{ name: "OURS", value: "1" }],
      livenessProbe: { httpGet: { port: 80 } },
    };
    const { children, add, logs, calm } = await withDeployment(() => deployment("a", {}, ours));
    const before = await add({
      containers: [
        {
          name: "app",
          env: [{ name: "THEIRS", value: "2" }],
          ports: [{ name: "admin", containerPort: 9 }],
        },
        { name: "sidecar", image: "sidecar" },
      ],
      volumes: [{ name: "theirs", emptyDir: {} }],
    });
    await children.patch("a", row.operations, { type: "json" });
    const byName = (a, b) => a.name.localeCompare(b.name);
    const normal = (object) => {
      podOf(object).containers[0].ports.sort(byName);
      return podOf(object);
    };
    await eventually(async () => expect(normal(await children.get("a"))).toEqual(normal(before)));
    await calm();
    expect(logs).toMatchObject([{ level: "info", fields: [expect.stringContaining(row.taken)] }]);
  });

  test("a change that someone else's sidecar forbids fails, and the sidecar stays", async () => {
    const volumes = [{ name: "shared", emptyDir: {} }];
    const { client, children, add, logs } = await withDeployment(({ bare }) =>
      deployment("a", {}, {}, bare ? {} : { volumes }),
    );
    const volumeMounts = [{ name: "shared", mountPath: "/shared" }];
    const before = await add({ containers: [{ name: "sidecar", image: "s", volumeMounts }] });
    await client.patch("a", { spec: { bare: true } });
    await eventually(() => expect(logs[0]?.err.reason).toBe("Invalid"));
    expect(await children.get("a")).toEqual(before);
  });

  test("a request above someone else's limit fails, and the limit stays", async () => {
    const { client, children, add, logs } = await withDeployment(({ cpu }) =>
      deployment("a", {}, { resources: { requests: cpu && { cpu } } }),
    );
    const resources = { limits: { cpu: "1" } };
    await add({ containers: [{ name: "app", resources }] });
    await client.patch("a", { spec: { cpu: "2" } });
    await eventually(() => expect(logs[0]?.err.reason).toBe("Invalid"));
    expect(podOf(await children.get("a")).containers[0].resources).toEqual(resources);
  });

  test("a Service's only port, which has no name, is taken back", async () => {
    const { client, of, operate } = await newScene(connect);
    await client.create({ metadata: { name: "a" } });
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(services)
        .reconcile(async (_, { applyOwned }) => {
          await applyOwned(services, { metadata: { name: "a" }, spec: { ports: [{ port: 80 }] } });
        }),
    );
    await of(services).waitFor("a", () => true);
    await of(services).patch("a", { spec: { ports: [{ port: 81 }] } });
    await eventually(async () =>
      expect((await of(services).get("a")).spec.ports).toMatchObject([{ port: 80 }]),
    );
  });

  const labels = { managed: "test" };

  test("a password is not made anew when its Secret loses the label", async () => {
    const { client, of, operate } = await newScene(connect);
    let made = 0;
    await client.create({ metadata: { name: "a" } });
    await operate((manager) =>
      manager
        .controller(apps)
        .owns(secrets, { labelSelector: labels })
        .reconcile(async (_, { get, applyOwned }) => {
          const old = await get(secrets, "a");
          const password = old ? decoded(old).password : `made ${++made}`;
          await applyOwned(secrets, { metadata: { name: "a", labels }, stringData: { password } });
        }),
    );
    await of(secrets).waitFor("a", () => true);
    await of(secrets).patch("a", { metadata: { labels: null } });
    const secret = await of(secrets).waitFor("a", ({ metadata }) => metadata.labels);
    expect(decoded(secret)).toEqual({ password: "made 1" });
  });

  test.for([
    { declared: "owns", declare: (builder) => builder },
    { declared: "owns and watches", declare: (builder) => builder.watches(secrets, () => []) },
    {
      declared: "owns and reads by field",
      declare: (builder) => builder.reads(secrets, { fieldSelector: "type=other" }),
    },
  ])("with $declared, reads find what the selector leaves out", async ({ declare }) => {
    const { client, of, operate, namespace } = await newScene(connect);
    const owner = await client.create({ metadata: { name: "a" } });
    const ownerReferences = [controllerReference(owner)];
    await of(secrets).create({ metadata: { name: "users" } });
    await of(secrets).create({ metadata: { name: "selected", labels, ownerReferences } });
    await of(secrets).create({ metadata: { name: "stray", ownerReferences } });
    const seen = gate();
    const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
    await operate((manager) =>
      declare(manager.controller(apps).owns(secrets, { labelSelector: labels })).reconcile(
        async (_, { get, list, listOwned }) =>
          seen.open([
            Object.isFrozen((await get(secrets, "users")).metadata),
            await get(secrets, "none"),
            names(await list(secrets, { namespace })),
            names(await list(secrets, { labelSelector: "!managed" })),
            names(await list(secrets, { labelSelector: labels })),
            names(await listOwned(secrets)),
          ]),
      ),
    );
    expect(await seen).toEqual([
      true,
      undefined,
      ["selected", "stray", "users"],
      ["stray", "users"],
      ["selected"],
      ["selected", "stray"],
    ]);
  });

  test("get finds an object whose event has not come", async () => {
    const { client, of, operate, network } = await newScene(connect);
    const seen = gate();
    await operate((manager) =>
      manager
        .controller(apps)
        .reads(configMaps)
        .reconcile(async (_, { get }) => seen.open(await get(configMaps, "x"))),
    );
    network.hold("configmaps");
    await of(configMaps).create({ metadata: { name: "x" } });
    await client.create({ metadata: { name: "a" } });
    expect(await seen).toMatchObject({ metadata: { name: "x" } });
  });
}
