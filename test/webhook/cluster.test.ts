import { X509Certificate } from "node:crypto";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { deepEqual } from "kubeloom";
import { configMaps, pods } from "kubeloom/kubernetes/core/v1";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { jsonObject, mountKeyPair, servedSerial, widget, widgets } from "./support.js";

const [v1, v2] = [widgets("v1"), widgets("v2")];

const crd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `widgets.${v1.group}` },
  spec: {
    group: v1.group,
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: ["v1", "v2"].map((name) => ({
      name,
      served: true,
      storage: name === "v1",
      subresources: { status: {} },
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    })),
  },
};

// Each test says what the handlers do.
let behave = {};
const delegate = (name) => (object, review) => behave[name]?.(object, review);

const webhooks = new Webhooks()
  .default(v1, delegate("default"))
  .validate(v1, {
    create: delegate("validate"),
    update: delegate("validate"),
    delete: delegate("delete"),
  })
  .validate(configMaps, () => new Promise(() => {}), {
    timeoutSeconds: 2,
    objectSelector: { matchLabels: { hang: "true" } },
  })
  .default(configMaps, delegate("large"), { objectSelector: { matchLabels: { large: "true" } } })
  .default(pods, ({ spec }) => void spec.containers.unshift({ name: "sidecar", image: "proxy" }))
  .raw(
    {
      name: "exec.example.com",
      rules: [
        { apiGroups: [""], apiVersions: ["v1"], resources: ["pods/exec"], operations: ["CONNECT"] },
      ],
    },
    (options, { deny }) => deny(`${options.command} is not allowed`),
  )
  .convert(v1, {
    v2: {
      fromHub: (object) => (
        behave.convert?.(object),
        { spec: object.spec && { inner: object.spec } }
      ),
      toHub: (object) => (behave.convert?.(object), { spec: object.spec?.inner }),
    },
  });

describeWithPlane("a real apiserver", { crds: [crd], webhooks }, (plane) => {
  const client = (resource = v1) => plane.connection.client(resource, "default");

  test("applies any patch to exactly the intended effect", async () => {
    const property = fc.asyncProperty(jsonObject, jsonObject, async (before, after) => {
      behave = { default: (object) => void (object.spec = after) };
      const { spec } = await client().create(widget(before), { dryRun: true });
      expect(deepEqual(spec, after)).toBe(true);
    });
    await fc.assert(property, {
      seed: 4,
      numRuns: Number(process.env.KUBELOOM_WEBHOOK_RUNS ?? 100),
    });
  });

  test("keeps an int64's digits and __proto__ through defaulting and conversion", async () => {
    behave = { default: ({ spec }) => void spec.list.reverse().push(spec.list[1] + 2n) };
    const inner = { list: [9007199254740993n, 9007199254740992n], ["__proto__"]: { a: 1 } };
    await client(v2).create(widget({ inner }, { name: "digits" }, "v2"));
    const path = `/apis/${v1.group}/v2/namespaces/default/widgets/digits`;
    const stored = await plane.connection.exchange({ method: "GET", path }, ({ body }) =>
      text(body),
    );
    expect(stored).toContain(
      '{"inner":{"__proto__":{"a":1},"list":[9007199254740992,9007199254740993,9007199254740995]}}',
    );
  });

  test("defaults, converts and lets go of an object nested about as deep as it stores", async () => {
    let inner = { n: 9007199254740993n };
    for (let depth = 0; depth < 9900; depth++) inner = { a: inner };
    const leafOf = (part) => {
      while (part.a) part = part.a;
      return part;
    };
    behave = { default: ({ spec }) => void (spec.seen = true) };
    const metadata = { name: "deep", finalizers: ["example.com/held"] };
    await client(v2).create(widget({ inner }, metadata, "v2"));
    await client().delete("deep");
    behave = { validate: ({ spec }) => void (leafOf(spec).n + 1) };
    const { spec, ...stored } = await client().get("deep");
    expect([spec.seen, leafOf(spec).n]).toEqual([true, 9007199254740993n]);
    await expect(client().update({ ...stored, spec })).rejects.toThrow("so it is a bigint");
    await client().patch("deep", { metadata: { finalizers: null } });
    expect(await client().find("deep")).toBeUndefined();
  });

  test("passes field errors and denials on to the client", async () => {
    behave = {};
    await client().create(widget({}, { name: "kept" }));
    behave = {
      validate: (_object, { invalid }) => invalid("spec.size", "is too big"),
      delete: ({ metadata }, { deny, request }) => deny(`${request.operation} of ${metadata.name}`),
    };
    await expect(client().create(widget({}))).rejects.toMatchObject({
      reason: "Invalid",
      status: { details: { causes: [{ field: "spec.size", message: "is too big" }] } },
    });
    await expect(client().delete("kept")).rejects.toMatchObject({
      reason: "Forbidden",
      message: expect.stringContaining("DELETE of kept"),
    });
  });

  test("gets a denial, not silence, from a handler that hangs", async () => {
    const attempt = client(configMaps).create({
      metadata: { name: "a", labels: { hang: "true" } },
    });
    await expect(attempt).rejects.toThrow("denied the request: the handler did not finish");
  });

  test("mutates a built-in kind, and calls a raw handler", async () => {
    const spec = { containers: [{ name: "app", image: "app" }] };
    const pod = await client(pods).create({ metadata: { name: "web" }, spec });
    expect(pod.spec.containers.map(({ name }) => name)).toEqual(["sidecar", "app"]);
    const path = "/api/v1/namespaces/default/pods/web/exec";
    const exec = plane.connection.request({
      method: "POST",
      path,
      query: { command: "sh", stdout: "true" },
    });
    await expect(exec).rejects.toThrow("sh is not allowed");
  });

  test.for(["v1", "v2"])(
    "lets an object go that the handlers now refuse, through %s",
    async (version) => {
      behave = {};
      const name = `stuck-${version}`;
      await client().create(
        widget({ a: 1 }, { name, finalizers: ["example.com/a", "example.com/b"] }),
      );
      await client().delete(name);
      behave = {
        default: ({ spec }) => void (spec.added = true),
        validate: (_object, { deny }) => deny("no"),
      };
      const through = client(widgets(version));
      await expect(through.patch(name, { metadata: { labels: { a: "b" } } })).rejects.toThrow(
        "denied",
      );
      const left = await through.patch(name, [{ op: "remove", path: "/metadata/finalizers/0" }], {
        type: "json",
      });
      await through.update({ ...left, metadata: { ...left.metadata, finalizers: [] } });
      await expect(client().get(name)).rejects.toMatchObject({ reason: "NotFound" });
    },
  );

  test("lets a full ConfigMap of escaped text change, and lose its finalizer", async () => {
    behave = { large: ({ data }) => void (data.seen = "yes") };
    const metadata = { name: "large", labels: { large: "true" }, finalizers: ["example.com/a"] };
    const maps = client(configMaps);
    const { data } = await maps.create({ metadata, data: { text: "<>".repeat(520_000) } });
    expect(data.seen).toBe("yes");
    await maps.delete("large");
    await maps.patch("large", { metadata: { finalizers: null } });
    await expect(maps.get("large")).rejects.toMatchObject({ reason: "NotFound" });
  });

  test("reads the answer to a long list while it sends the rest, and hears of a late failure", async () => {
    behave = {};
    const count = Number(process.env.KUBELOOM_WEBHOOK_LIST_MEGABYTES ?? 14);
    const names = Array.from({ length: count }, (_, index) => `long-${1000 + index}`);
    const [labels, text] = [{ long: "true" }, "a".repeat(1e6)];
    for (const name of names) await client().create(widget({ text }, { name, labels }));
    const list = () => client(v2).list({ labelSelector: "long" });
    const { items } = await list();
    expect(items.map(({ metadata, spec }) => spec.inner.text === text && metadata.name)).toEqual(
      names,
    );
    behave = { convert: ({ metadata }) => expect(metadata.name).not.toBe(names[12]) };
    await expect(list()).rejects.toThrow(`converting Widget "default/${names[12]}"`);
  });

  test("sends converters incomplete objects during server-side apply", async () => {
    const specs = [];
    behave = { convert: ({ spec }) => specs.push(spec) };
    const [metadata, options] = [{ name: "applied" }, { fieldManager: "user" }];
    await client(v2).apply(widget({ inner: { a: 1 } }, metadata, "v2"), options);
    await client().patchStatus("applied", { status: { ready: true } });
    expect((await client().apply(widget({ a: 2 }, metadata), options)).spec).toEqual({ a: 2 });
    expect(specs).toContain(undefined);
  });

  test("fails no request while the certificate rotates under load", async () => {
    const { port, certDir } = plane.webhookEndpoint;
    // The apiserver keeps 25 idle connections. Holding a whole burst at once makes it open new
    // ones, and so meet each certificate. The timer frees a burst that one failure left short.
    const held = [];
    const release = () => held.splice(0).forEach((go) => go(true));
    behave = {
      async default({ spec }) {
        const timer = setTimeout(release, 3000);
        spec.seen = await new Promise((go) => held.push(go) === 40 && release());
        clearTimeout(timer);
      },
    };
    const outcomes = [];
    let rotating = true;
    let connections = 0;
    const count = () => connections++;
    subscribe("net.server.socket", count);
    const burst = () =>
      Array.from({ length: 40 }, () =>
        client(v2)
          .create(widget({ inner: {} }, {}, "v2"), { dryRun: true })
          .then(({ spec }) => spec.inner.seen, String),
      );
    const load = (async () => {
      while (rotating && outcomes.length < 100_000) outcomes.push(...(await Promise.all(burst())));
    })();
    try {
      for (let round = 0; round < Number(process.env.KUBELOOM_WEBHOOK_ROTATIONS ?? 3); round++) {
        const next = await plane.ca.issueServer();
        mountKeyPair(certDir, next);
        const serial = new X509Certificate(next.cert).serialNumber;
        await expect
          .poll(() => servedSerial(port, plane.ca.cert), { timeout: 20_000 })
          .toBe(serial);
        connections = 0;
        await expect.poll(() => connections, { timeout: 20_000 }).toBeGreaterThan(3);
      }
    } finally {
      rotating = false;
      unsubscribe("net.server.socket", count);
      await load;
    }
    expect(new Set(outcomes)).toEqual(new Set([true]));
  });
});
