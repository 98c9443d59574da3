import { inspect } from "node:util";
import { secrets } from "kubeloom/kubernetes/core/v1";
import { WebhookTester } from "kubeloom/testing";
import {
  conversionPatches,
  renderWebhooks,
  webhookConfigurations,
  Webhooks,
  WebhookServer,
} from "kubeloom/webhook";
import { afterEach, describe, expect, test, vi } from "vitest";
import { parseManifests } from "../../runtime/manifests/index.js";
import { recordingLogger } from "../support/recorders.js";
import { admissionReview, widget, widgets } from "./support.js";

const v1 = widgets();
const same = { toHub: (object) => object, fromHub: (object) => object };

function testerOf(register) {
  const logger = recordingLogger();
  return Object.assign(new WebhookTester(register(new Webhooks()), { logger }), logger);
}

afterEach(() => void vi.useRealTimers());

describe("handlers", () => {
  test("run for their own operation, with the previous object", async () => {
    const seen = [];
    const note =
      (what) =>
      (object, { previous }) =>
        void seen.push([what, object.spec, previous?.spec]);
    const tester = testerOf((hooks) =>
      hooks
        .validate(v1, { update: note("update"), delete: note("delete") })
        .default(v1, { create: note("default") }),
    );
    await tester.create(v1, widget(1));
    await tester.update(v1, widget(2), widget(1));
    await tester.delete(v1, widget(2));
    expect(seen).toEqual([
      ["default", 1, undefined],
      ["update", 2, 1],
      ["delete", 2, 2],
    ]);
  });

  test("validate what the defaulters made, and leave the caller's object alone", async () => {
    const tester = testerOf((hooks) =>
      hooks
        .validate(v1, ({ spec }, { warn }) => warn(`size ${spec.size}`))
        .default(v1, async ({ spec }) => void (spec.size ??= 3)),
    );
    const given = widget({});
    expect(await tester.create(v1, given)).toMatchObject({
      allowed: true,
      object: { spec: { size: 3 } },
      patch: [{ op: "add", path: "/spec/size", value: 3 }],
      warnings: ["size 3"],
    });
    expect(given).toEqual(widget({}));
  });

  test("report every invalid field, with warnings and no patch", async () => {
    const tester = testerOf((hooks) =>
      hooks.default(v1, ({ spec }, { invalid, warn }) => {
        spec.edited = true;
        invalid("spec.a", "is odd");
        invalid("spec.b[0]", "is even");
        warn("careful");
      }),
    );
    expect(await tester.create(v1, widget({}))).toMatchObject({
      allowed: false,
      patch: [],
      warnings: ["careful"],
      status: {
        code: 422,
        message: 'Widget "one" is invalid: spec.a: is odd; spec.b[0]: is even',
        details: { causes: [{ field: "spec.a" }, { field: "spec.b[0]" }] },
      },
    });
  });

  test.for([
    ["throws", () => JSON.parse("{"), "JSON"],
    ["rejects", () => Promise.reject("plain text"), "plain text"],
    ["returns false", () => false, "it returned a value"],
    ["returns a new object", async (object) => ({ ...object }), "it returned a value"],
    ["adds to a bigint", ({ spec }) => void (spec.big + 1), "spec.big is above 2^53"],
    [
      "rounds a bigint",
      ({ spec }) => void (spec.big = Number(spec.big)),
      "spec.big is an integer above",
    ],
    ["makes a cycle", ({ spec }) => void (spec.self = spec), "circular"],
  ])("deny when one %s", async ([, handler, message]) => {
    const tester = testerOf((hooks) => hooks.default(v1, handler));
    const { allowed, status } = await tester.create(v1, widget({ big: 9007199254740993n }));
    expect([allowed, status.code]).toEqual([false, 500]);
    expect(status.message).toContain(message);
    expect(tester.lines).toMatchObject([{ level: "error", kind: "Widget", name: "one" }]);
  });

  test("deny, and abort the signal, before the apiserver gives up", async () => {
    vi.useFakeTimers();
    let signal;
    const hang = (_object, review) => {
      signal = review.signal;
      return new Promise((_resolve, reject) => signal.addEventListener("abort", reject));
    };
    const tester = testerOf((hooks) => hooks.validate(v1, hang, { timeoutSeconds: 2 }));
    const result = tester.create(v1, widget({}));
    await vi.advanceTimersByTimeAsync(1799);
    expect(signal.aborted).toBe(false);
    await vi.advanceTimersByTimeAsync(1);
    expect(await result).toMatchObject({ allowed: false, status: { reason: "Timeout" } });
    expect([signal.reason.name, tester.lines.length]).toEqual(["TimeoutError", 1]);
  });

  test.for([
    ["a parser's error", (value) => JSON.parse(value)],
    ["an error of many lines", (value) => Promise.reject(new Error(`bad:\n    at ${value}:1:1`))],
    ["an error's fields", (value) => Promise.reject(Object.assign(new Error(""), { value }))],
    ["a thrown string", (value) => Promise.reject(value)],
  ])("keep a Secret in %s out of the log and the answer", async ([, fail]) => {
    const tester = testerOf((hooks) => hooks.validate(secrets, ({ data }) => fail(data.password)));
    const secret = { metadata: { name: "db" }, data: { password: "hunter22" } };
    const { status } = await tester.create(secrets, secret);
    expect(status.message).toContain("withheld");
    expect(tester.lines).toHaveLength(1);
    expect(inspect([status, tester.lines], { depth: null })).not.toContain("hunter22");
  });

  test("are called as an apiserver would: by selector, subresource and version", async () => {
    const seen = [];
    const as = (name, options) => [
      ({ apiVersion }) => void seen.push(`${name} ${apiVersion.slice(-2)}`),
      { name: `${name}.example.com`, ...options },
    ];
    const tester = testerOf((hooks) =>
      hooks
        .convert(v1, { v2: same })
        .validate(v1, ...as("any", { subresources: ["status"] }))
        .validate(v1, ...as("exact", { matchPolicy: "Exact" }))
        .validate(v1, ...as("picky", { objectSelector: { matchLabels: { a: "b" } } })),
    );
    await tester.create(widgets("v2"), widget({}, { labels: { a: "b" } }));
    await tester.create(v1, widget({}));
    await tester.update(v1, widget({}), widget({}), { subresource: "status" });
    expect(seen).toEqual(["any v1", "picky v1", "any v1", "exact v1", "any v1"]);
  });

  test("that are raw get any request", async () => {
    const rules = [
      { apiGroups: ["*"], apiVersions: ["*"], resources: ["*/exec"], operations: ["*"] },
    ];
    const tester = testerOf((hooks) =>
      hooks.raw({ name: "exec.example.com", rules }, (options, { deny }) =>
        deny(`no ${options.command}`),
      ),
    );
    const { request } = admissionReview(
      { command: "sh" },
      { operation: "CONNECT", subResource: "exec" },
    );
    expect((await tester.review(request)).status).toMatchObject({ code: 403, message: "no sh" });
  });
});

describe("an update of an object that no longer passes", () => {
  const refuse = (_object, { deny }) => deny("no");
  const stored = widget(1, { finalizers: ["a", "b"], managedFields: [{ manager: "x" }] });

  test.for([
    ["removes a finalizer", widget(1, { finalizers: ["b"] }), true],
    ["removes all finalizers", widget(1), true],
    ["also changes the spec", widget(2), false],
    ["also adds a label", widget(1, { labels: { a: "b" } }), false],
    ["swaps them for another", widget(1, { finalizers: ["c"] }), false],
    ["changes nothing", stored, false],
  ])("that %s", async ([, object, allowed]) => {
    for (const verb of ["default", "validate"]) {
      const tester = testerOf((hooks) => hooks[verb](v1, refuse));
      expect((await tester.update(v1, object, stored)).allowed).toBe(allowed);
    }
  });

  test("reaches a handler that guards finalizers", async () => {
    const tester = testerOf((hooks) =>
      hooks.validate(v1, refuse, { reviewFinalizerRemoval: true }),
    );
    expect((await tester.update(v1, widget(1), stored)).allowed).toBe(false);
  });
});

describe("registration", () => {
  const pass = () => {};

  test.for([
    ["registered twice", (hooks) => hooks.validate(v1, pass).validate(v1, pass)],
    ["registered twice", (hooks) => hooks.convert(v1, {}).convert(widgets("v2"), {})],
    ["needs a handler for: create, update", (hooks) => hooks.default(v1, { delete: pass })],
    ["3 labels or more", (hooks) => hooks.validate(v1, pass, { name: "a/b.example.com" })],
    ["from 1 to 30", (hooks) => hooks.validate(v1, pass, { timeoutSeconds: 31 })],
    ["use raw()", (hooks) => hooks.validate(v1, pass, { subresources: ["scale"] })],
    ["is not mutating", (hooks) => hooks.validate(v1, pass, { reinvocationPolicy: "IfNeeded" })],
    ["at least one rule", (hooks) => hooks.raw({ name: "a.example.com", rules: [] }, pass)],
    ['no option "failurPolicy"', (hooks) => hooks.validate(v1, pass, { failurPolicy: "Ignore" })],
    ['no option "mutating"', (hooks) => hooks.validate(v1, pass, { mutating: true })],
    ['no option "subresources"', (hooks) => hooks.raw({ name: "a.b.c", subresources: [] }, pass)],
    ['no option "groups"', (hooks) => hooks.raw({ name: "a.b.c", rules: [{ groups: [] }] }, pass)],
    ['cannot handle "updat"', (hooks) => hooks.validate(v1, { create: pass, updat: pass })],
    ['cannot handle "delete"', (hooks) => hooks.default(v1, { create: pass, delete: pass })],
    ["Webhooks has no options", () => new Webhooks({ failurePolicy: "Ignore" })],
    [
      'no option "clientCAFile"',
      (hooks) => new WebhookServer(hooks, { certDir: "a", clientCAFile: "b" }),
    ],
    ["needs a certDir", (hooks) => new WebhookServer(hooks, {})],
    [
      'no option "caBundle"',
      (hooks) => webhookConfigurations(hooks, { name: "a", url: "b", caBundle: "c" }),
    ],
    ["either a service or a url", (hooks) => conversionPatches(hooks, { name: "a" })],
    ["v1 is the hub", (hooks) => hooks.convert(v1, { v1: same })],
    ["toHub and fromHub", (hooks) => hooks.convert(v1, { v2: { toHub: pass } })],
  ])("refuses a mistake: %s", ([message, register]) => {
    expect(() => register(new Webhooks())).toThrow(message);
  });

  test("gives manifests that fail closed, and none for what is not registered", () => {
    const hooks = new Webhooks().validate(secrets, { delete: pass }, { failurePolicy: undefined });
    const target = {
      name: "ops",
      service: { namespace: "a", name: "b" },
      certificate: "a/c",
      exempt: false,
    };
    expect(conversionPatches(hooks, target)).toEqual([]);
    expect(webhookConfigurations(hooks, target)).toEqual([
      {
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: "ValidatingWebhookConfiguration",
        metadata: { name: "ops", annotations: { "cert-manager.io/inject-ca-from": "a/c" } },
        webhooks: [
          {
            name: "validate.v1.secrets",
            admissionReviewVersions: ["v1"],
            clientConfig: { service: { namespace: "a", name: "b", path: "/validate.v1.secrets" } },
            rules: [
              {
                apiGroups: [""],
                apiVersions: ["v1"],
                resources: ["secrets"],
                operations: ["DELETE"],
              },
            ],
            sideEffects: "None",
            failurePolicy: "Fail",
            timeoutSeconds: 10,
          },
        ],
      },
    ]);
  });

  test("renders YAML in which kubectl finds the same text", async () => {
    const matchLabels = { on: "no", y: "012", a: "1e3", b: "null", c: "1_000" };
    const matchConditions = [{ name: "a", expression: 'object.a == "b: #c"\n  && true' }];
    const hooks = new Webhooks()
      .default(v1, pass, { objectSelector: { matchLabels }, matchConditions })
      .validate(v1, pass)
      .convert(v1, { v2: same });
    const target = { name: "off", url: "https://hooks.example.com/", ca: "PEM" };
    const rendered = await renderWebhooks(hooks, target);
    const read = (text) => parseManifests(text, "rendered").map(({ object }) => object);
    expect(read(rendered.configurations)).toEqual(webhookConfigurations(hooks, target));
    expect(read(rendered.conversionPatches)[0].spec.conversion.webhook.clientConfig).toEqual({
      url: "https://hooks.example.com/convert.widgets.hooks.example.com",
      caBundle: btoa("PEM"),
    });
  });
});
