import fc from "fast-check";
import { container, deployment } from "./rows/row.js";
import { workloadSpecs } from "./workload-contents.js";

const pick = (...values) => fc.constantFrom(...values);
const mostly = (usual, rare, weight = 25) =>
  fc.oneof({ arbitrary: usual, weight }, { arbitrary: rare, weight: 1 });
const often = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 5 });
const few = (item, selector) => fc.uniqueArray(item, { maxLength: 3, selector });
const plain = (arbitrary) => arbitrary.map((value) => JSON.parse(JSON.stringify(value)));

/** Few keys and few values, so that managers keep meeting on the same fields. */
const key = pick("a", "b", "c");
const text = pick("x", "y");
const count = pick(0, 1, 2);

/** Objects for every resource. With `nulls`, any field may be null, as in a merge patch. */
function contents(nulls) {
  const nullable = (value) => mostly(value, pick(null), nulls ? 3 : 60);
  const some = (fields, required = {}) =>
    fc.record(
      {
        ...Object.fromEntries(
          Object.entries(fields).map(([name, value]) => [name, nullable(value)]),
        ),
        ...required,
      },
      { requiredKeys: Object.keys(required) },
    );
  const map = (value) => fc.dictionary(key, nullable(value), { maxKeys: 3 });
  const set = (item) => mostly(few(item), fc.array(item, { maxLength: 3 }));
  const keyed = (item, name) =>
    mostly(
      few(item, (each) => each[name]),
      fc.array(item, { maxLength: 3 }),
    );
  const anything = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      count,
      pick(null),
      fc.array(count, { maxLength: 2 }),
      tie("map"),
      tie("map"),
    ),
    map: fc.dictionary(key, tie("value"), { maxKeys: 2 }),
  }));
  const owner = some(
    { controller: mostly(pick(false), pick(true), 4) },
    { apiVersion: pick("v1"), kind: pick("Pod"), name: text, uid: key },
  );
  const metadata = some({
    labels: map(mostly(text, pick("-"), 100)),
    annotations: map(text),
    finalizers: set(pick("x.io/a", "x.io/b")),
    ownerReferences: keyed(owner, "uid"),
  });
  const conditions = (more) =>
    few(some({}, { type: key, status: pick("True", "False"), ...more }), (each) => each.type);

  const gizmo = {
    metadata,
    spec: some({
      size: mostly(count, pick(11), 5),
      label: text,
      parts: keyed(some({ weight: count }, { name: key }), "name"),
    }),
    status: some({ phase: text }),
  };
  const containers = fc.uniqueArray(
    fc
      .tuple(
        key,
        fc.record(
          {
            args: few(text),
            env: few(fc.record({ name: key, value: text }), (each) => each.name),
          },
          { requiredKeys: [] },
        ),
      )
      .map(([name, more]) => container(name, more)),
    { minLength: 1, maxLength: 3, selector: (each) => each.name },
  );
  // Few names and numbers here too. Only the first node ports of the range are never chosen by a server.
  const servicePort = some(
    { protocol: pick("TCP"), targetPort: pick(80, "web"), nodePort: pick(0, 0, 30_001, 30_002) },
    { name: key, port: pick(80, 81, 82) },
  );
  const rarely = (...values) => mostly(pick(undefined), pick(...values), 4);
  // Left to rows: ExternalName, whose `internalTrafficPolicy` the server stores and hides, and dual
  // stack, some changes of which it does not answer.
  const service = some(
    {
      type: pick("ClusterIP", "NodePort", "LoadBalancer"),
      selector: map(text),
      sessionAffinity: pick("None", "ClientIP"),
      clusterIP: rarely("None", "10.96.0.10", ""),
      ipFamilyPolicy: rarely("SingleStack"),
      externalTrafficPolicy: rarely("Cluster", "Local", "Local"),
      allocateLoadBalancerNodePorts: rarely(true, false),
    },
    {
      ports: fc.uniqueArray(servicePort, {
        minLength: 1,
        maxLength: 2,
        selector: (each) => each.port,
      }),
    },
  );
  return {
    services: some({ metadata }, { spec: service }),
    widgets: some({
      metadata,
      note: text,
      spec: some({
        replicas: count,
        color: mostly(pick("red", "blue"), pick("pink")),
        mode: text,
        maybe: text,
        port: fc.oneof(text, count),
        args: few(text),
        tags: set(key),
        ports: keyed(
          some({ protocol: pick("TCP", "UDP"), name: text, hosts: set(key) }, { port: count }),
          "port",
        ),
        env: map(text),
        pools: map(some({ size: count, zone: text })),
        selector: map(text),
        limits: some({ cpu: mostly(count, pick(-1)), burst: some({ seconds: count }) }),
        extra: anything.map,
        anything: anything.value,
      }).chain((spec) => mostly(pick(spec), pick({ ...spec, stray: 1 }))),
      status: some({ replicas: count, phase: text, conditions: conditions() }),
    }),
    gizmos: some(gizmo),
    oldGizmos: some(gizmo),
    blobs: some({ metadata, spec: anything.value, status: anything.map }),
    maps: some({ metadata, data: map(text) }),
    secrets: some({ metadata, data: map(pick("eA==", "eQ==")), stringData: map(text) }),
    ...Object.fromEntries(
      Object.entries(workloadSpecs).map(([plural, spec]) => [plural, some({ metadata }, { spec })]),
    ),
    deployments: fc
      .tuple(
        some({ metadata }),
        fc.record({ replicas: count, paused: fc.boolean() }, { requiredKeys: [] }),
        containers,
        conditions({ reason: text }),
      )
      .map(([rest, spec, list, status]) => ({
        ...rest,
        ...deployment(spec, { containers: list }),
        status: { conditions: status },
      })),
  };
}

/** Drops some of an object's fields, so that writes are often small. */
const thinned = (content) =>
  fc.tuple(content, fc.infiniteStream(fc.boolean())).map(([object, keep]) => {
    const thin = (value) =>
      Object.fromEntries(Object.entries(value).filter(() => keep.next().value));
    return object.spec?.constructor === Object &&
      !object.spec.template &&
      !object.spec.containers &&
      !object.spec.schedule
      ? { ...object, spec: thin(object.spec) }
      : object;
  });

const POINTERS = [
  "/metadata/labels",
  "/metadata/labels/a",
  "/metadata/finalizers",
  "/metadata/finalizers/0",
  "/metadata/annotations/b",
];
const CUSTOM_POINTERS = [
  "/spec",
  "/spec/a",
  "/spec/tags/0",
  "/spec/tags/-",
  "/spec/ports/0",
  "/spec/ports/1/name",
  "/spec/env/a",
  "/spec/extra/a/b",
  "/spec/label",
  "/status/phase",
];

function jsonPatches(custom) {
  const pointer = pick(...POINTERS, ...(custom ? CUSTOM_POINTERS : []));
  const step = fc.record({
    op: pick("add", "add", "remove", "remove", "replace", "test", "move", "copy"),
    path: pointer,
    from: pointer,
    value: text,
  });
  return fc.array(step, { minLength: 1, maxLength: 2 });
}

const [whole, partial] = [contents(false), contents(true)];

function operationsOn(resource) {
  const custom = ["widgets", "gizmos", "oldGizmos", "blobs"].includes(resource);
  const scales = ["widgets", "deployments"].includes(resource);
  const content = plain(thinned(whole[resource]));
  const patch = plain(thinned(partial[resource]));
  const scale = count.map((replicas) => ({
    apiVersion: "autoscaling/v1",
    kind: "Scale",
    spec: { replicas },
  }));
  const verb = (
    name,
    weight,
    body,
    sub = scales ? mostly(pick(undefined), pick("status"), 3) : pick(undefined),
  ) => ({
    weight,
    arbitrary: fc.record({
      resource: pick(resource),
      verb: pick(name),
      body,
      sub,
      manager: pick("m", "n", "o"),
      force: fc.boolean(),
      dryRun: mostly(pick(undefined), pick("All"), 15),
      version: pick("current", "current", "current", "current", "current", "stale", "none"),
    }),
  });
  const main = pick(undefined);
  const deletion = plain(
    fc.record({
      propagationPolicy: often(
        pick("Background", "Background", "Background", "Orphan", "Foreground"),
      ),
    }),
  );
  return fc.oneof(
    verb("create", 2, content, main),
    verb("apply", 14, content),
    verb("put", 3, content),
    verb("edit", 3, content),
    verb("merge", 4, patch),
    verb("json", 3, jsonPatches(custom)),
    verb("delete", 1, deletion, main),
    verb("deleteAll", 1, deletion, main),
    ...(custom ? [] : [verb("strategic", 5, patch)]),
    ...(scales ? ["put", "merge", "apply"].map((name) => verb(name, 1, scale, pick("scale"))) : []),
  );
}

const FAMILIES = [
  ["widgets"],
  ["widgets"],
  ["widgets"],
  ["gizmos", "oldGizmos"],
  ["blobs"],
  ["maps"],
  ["secrets"],
  ["services"],
  ["deployments"],
  ...Object.keys(workloadSpecs).map((plural) => [plural]),
];

/** Sequences of writes, each to one object. */
export function sequences({ seed, count: numRuns, length }) {
  const sequence = fc.oneof(
    ...FAMILIES.map((family) =>
      fc.array(fc.oneof(...family.map(operationsOn)), { minLength: length, maxLength: length }),
    ),
  );
  return fc.sample(sequence, { seed, numRuns, unbiased: true });
}

/** Sends an operation. `live` is the object as last read from the same server. */
export function perform(client, { verb, body, sub, manager, force, dryRun, version }, live) {
  const options = { sub, dryRun, fieldManager: manager };
  const resourceVersion = { current: live?.metadata.resourceVersion, stale: "1" }[version];
  const deletion = { ...body, dryRun: dryRun && [dryRun] };
  switch (verb) {
    case "create":
      return client.create(body, options);
    case "apply":
      return client.apply(manager, body, { ...options, force });
    case "put":
      return client.put({ ...body, metadata: { ...body.metadata, resourceVersion } }, options);
    case "edit": {
      const { apiVersion: _, ...read } = live ?? {};
      const spec =
        body.spec?.constructor === Object && read.spec?.constructor === Object
          ? { ...read.spec, ...body.spec }
          : body.spec;
      return client.put(
        {
          ...read,
          ...body,
          spec,
          metadata: { ...read.metadata, ...body.metadata, resourceVersion },
        },
        options,
      );
    }
    case "delete":
      return client.delete(deletion);
    case "deleteAll":
      return client.deleteAll(
        { fieldSelector: `metadata.name=${client.name}`, labelSelector: "!a" },
        deletion,
      );
    default:
      return client[verb](body, options);
  }
}
