import { randomUUID } from "node:crypto";
import { dropManagedFields } from "kubeloom";
import { condition, controllerReference } from "kubeloom/controller";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { jobs } from "kubeloom/kubernetes/batch/v1";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { networkPolicies } from "kubeloom/kubernetes/networking.k8s.io/v1";
import { Webhooks } from "kubeloom/webhook";
import { apps, decoded, deployment } from "../scene.js";

export const labels = { managed: "simulation" };

/** Someone else's webhook, which changes a field that the operator gives and adds one of its own. */
export const webhooks = new Webhooks().default(deployments, ({ spec: { template } }) => {
  for (const container of template.spec.containers)
    container.image = container.image?.replace(/^(mirror\/)?/, "mirror/");
  template.spec.priorityClassName ??= "injected";
});

/** What a reconcile must have seen last, of all that others can change. */
export const summary = ({ spec, status }, settings) =>
  JSON.stringify([
    spec.revision,
    status?.conditions?.find(({ type }) => type === "Approved")?.reason,
    settings?.data.value,
  ]);

const textsOf = (keys) => Object.fromEntries(keys.map((key) => [key, `${key} text`]));

export const wanted = {
  keys: ({ keys }) => textsOf(keys),
  failing: ({ keys }) => textsOf(keys),
  deployment(name, { revision, recreate, port }) {
    const container = {
      image: `app:${revision}`,
      args: [],
      env: revision % 2 ? [{ name: "ODD", value: "" }] : [],
      ports: [{ name: "http", containerPort: port }],
      resources: { requests: { cpu: "0.5" } },
    };
    return deployment(name, recreate ? { strategy: { type: "Recreate" } } : {}, container);
  },
};

/**
 * Declares the operator. `traits` vary how it is written, and `record` hears each secret value that
 * an owner was given. The App named `sick` never succeeds.
 */
export function setUp(manager, traits, record, hang) {
  const scope = {
    labelSelector: traits.selective ? labels : undefined,
    transform: traits.lean ? dropManagedFields : undefined,
  };
  const backoff = { initialMs: 5, maxMs: 200 };
  const builder = manager.controller(apps, { backoff, concurrency: traits.workers });
  for (const kind of [deployments, secrets, networkPolicies, jobs, configMaps])
    builder.owns(kind, scope);
  const { lister } = manager.cache.informer(apps);
  builder.watches(configMaps, ({ metadata }) =>
    metadata.name === "settings" ? lister.list() : [],
  );
  if (traits.finalizes) builder.finalizer("example.com/simulation", () => {});
  builder.onError((app, _, { applyStatus }) =>
    applyStatus({
      conditions: [condition(app, { type: "Ready", status: false, reason: "Failed" })],
    }),
  );
  builder.reconcile(async (app, context) => {
    const { name, namespace, uid } = app.metadata;
    const { spec } = app;
    if (name === "sick") {
      if (traits.hangs) await hang(context.signal);
      throw new Error("always sick");
    }
    const named = (suffix) => ({ name: name + suffix, labels });
    const apply = (kind, object, options) =>
      context.applyOwned(kind, object, { adopt: true, ...options });

    const password = { metadata: named("-password"), stringData: { value: randomUUID() } };
    const made = await context.createOwned(secrets, password, { adopt: true });
    record(uid, "password", decoded(made).value);
    const old = await context.get(secrets, `${name}-token`);
    const token = old ? decoded(old).value : randomUUID();
    await apply(secrets, { metadata: named("-token"), stringData: { value: token } });
    record(uid, "token", token);

    await apply(secrets, { metadata: named("-keys"), stringData: wanted.keys(spec) });
    await apply(deployments, { ...wanted.deployment(name, spec), metadata: named("") });
    if (spec.policy)
      await apply(networkPolicies, { metadata: named(""), spec: { podSelector: {}, ingress: [] } });
    const containers = [{ name: "job", image: `job:${spec.port}` }];
    const template = { spec: { restartPolicy: "Never", containers } };
    await apply(jobs, { metadata: named(""), spec: { template } }, { recreate: true });
    if ((await context.listOwned(configMaps)).length === 0) {
      const ownerReferences = [controllerReference(app)];
      const metadata = { generateName: `${name}-`, labels, ownerReferences };
      await context.connection.client(configMaps, namespace).create({ metadata });
    }
    await context.pruneOwned();

    await context.applyStatus({
      seen: summary(app, await context.get(configMaps, "settings")),
      failing: wanted.failing(spec),
      stamp: traits.stamps ? randomUUID() : undefined,
      conditions: [condition(app, { type: "Ready", status: true, reason: "Done" })],
    });
  });
}
