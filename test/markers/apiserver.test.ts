import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { schemas } from "kubeloom/kubernetes/fake";
import { beforeAll, describe, expect, test } from "vitest";
import { crdsFromTypes } from "../../generator/markers/index.js";
import { describeWithPlane } from "../support/control-plane.js";
import { root } from "../support/paths.js";
import { checkRoundTrips } from "./round-trip.js";
import { crdsIn, crdsOf } from "./support.js";
import { testUnions } from "./unions.js";

const EVERYTHING = join(root, "test/markers/fixtures/everything");
const WIDGETS = "/apis/markers.example.com/v1/namespaces/default/widgets";
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const container = (fields) => ({ spec: { containers: [{ name: "a", ...fields }] } });
const configMap = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "a" },
  data: { a: "b" },
};

/** For each field of a Widget's spec: values that are stored as they are, and values that are refused. */
const FIELDS = {
  name: [["ten-chars!"], ["eleven-char", 1]],
  replicas: [
    [0, 2 ** 31 - 1],
    [1.5, 2 ** 31, "1"],
  ],
  port: [
    [1, 65535],
    [0, 65536, 1.5],
  ],
  highPort: [[1024], [1023, 65536]],
  ratio: [[0.5], [0, 1]],
  step: [[10], [11]],
  code: [
    ["ab", "abc"],
    ["a", "abcd"],
  ],
  odd: [['me@"host" @12/x'], ["me@host @12/x", 'me@"host"']],
  at: [["2030-01-02T03:04:05Z"], ["tomorrow"]],
  address: [["192.0.2.1"], ["192.0.2"]],
  tier: [["gold"], ["Gold"]],
  protocol: [["UDP"], ["SCTP"]],
  answer: [
    ["yes", "no", "on", "1e3", "=", "0o7", "1_0", "y"],
    [true, 1000, "true"],
  ],
  level: [[2], [4, "2"]],
  size: [["1.5Gi"], ["Gi", "1Mi"]],
  note: [["a", null], [1]],
  mood: [["up", null], ["flat"]],
  rank: [[2, null], [3]],
  target: [
    [80, "http"],
    [1.5, true],
  ],
  limit: [
    [80, "none"],
    [0, "all"],
  ],
  pair: [[[1, 2]], [[1], [1, 2, 3]]],
  words: [[["abc"]], [[], ["a", "b", "c"], ["abcd"]]],
  tags: [[["a", "b"]], [["a", "a"]]],
  people: [[[{ name: "a" }, { name: "b" }]], [[{ name: "a" }, { name: "a" }], [{}]]],
  routes: [
    [
      [
        { name: "a", protocol: "TCP" },
        { name: "a", protocol: "UDP" },
      ],
    ],
    [[{ name: "a" }, { name: "a", protocol: "TCP" }]],
  ],
  weights: [[{ a: 0.5 }], [{}, { a: 1, b: 2, c: 3 }, { a: -1 }]],
  ports: [[{ min: 1, max: 1 }], [{ min: 2, max: 1 }, { min: 0, max: 1 }, { min: 1 }]],
  source: [
    [{ url: "a" }, { "config-map": "a" }, { namespace: "a" }],
    [{}, { url: "a", namespace: "a" }],
  ],
  atMost: [[{}, { a: false }], [{ a: true, b: true }]],
  atLeast: [[{ a: true, b: true }], [{}]],
  lines: [["a @default b", "*/5"], ["a@default"]],
  lucky: [[{ n: 7, s: "a" }], [{ n: 13, s: "a" }]],
  open: [[{ known: 1, other: [null] }], [{ known: "1" }]],
  kept: [[{ other: { a: 1 } }], ["a"]],
  json: [[1, "a", [{ a: null }], { a: 1 }], []],
  object: [[{ a: { b: 1 } }], [[], 1]],
  manifest: [[configMap], [{ data: {} }, { ...configMap, metadata: { name: "a/b" } }]],
  tree: [[{ children: [{ children: [{ label: "a" }] }] }], [{ label: 1 }]],
  selector: [[{ matchLabels: { a: "b" } }], [{ matchExpressions: [{ key: "a" }] }]],
  template: [
    [
      { metadata: { name: "a", labels: { a: "b" }, annotations: { c: "d" } } },
      container({ resources: { limits: { cpu: 1, memory: "1Gi" } } }),
      container({ readinessProbe: { httpGet: { port: "http" } } }),
    ],
    [
      { spec: {} },
      { spec: { containers: [{ name: "a" }, { name: "a" }] } },
      container({ ports: [{ containerPort: 80.5 }] }),
      container({ resources: { limits: { memory: "lots" } } }),
    ],
  ],
  sidecar: [[{ image: "a" }], [{ name: "a" }]],
};

describeWithPlane("CRDs from types on a real apiserver", {}, (plane) => {
  const kubectl = async (...args) => {
    const flags = [
      "--kubeconfig",
      plane.kubeconfigPath,
      "--cache-dir",
      `${plane.kubeconfigPath}.cache`,
    ];
    return promisify(execFile)(plane.binaries.kubectl, [...flags, ...args]);
  };
  const post = (path, body, query = {}) =>
    plane.connection.request({
      method: "POST",
      path,
      body,
      query: { fieldValidation: "Strict", ...query },
    });
  const widget = (spec, name = "tried") => ({
    apiVersion: "markers.example.com/v1",
    kind: "Widget",
    metadata: { name },
    spec,
  });
  const attempt = (spec, name) => post(WIDGETS, widget(spec, name), { dryRun: "All" });

  beforeAll(async () => {
    const crds = await crdsIn(EVERYTHING);
    await plane.apply(...crds, ...(await crdsIn(join(root, "apis/crontab"))));
  });

  test.for(Object.entries(FIELDS))(
    "enforces the type and markers of %s",
    async ([field, [good, bad]]) => {
      for (const value of good)
        expect((await attempt({ [field]: value })).spec[field]).toEqual(value);
      for (const value of bad) {
        await expect(attempt({ [field]: value }), JSON.stringify(value)).rejects.toThrow(
          `spec.${field}`,
        );
      }
    },
  );

  test("fills in defaults, and none of Go's zero values", async () => {
    const { spec } = await attempt({ template: container({ ports: [{ containerPort: 80 }] }) });
    expect(spec).toEqual({
      replicas: 1,
      tuning: { schedule: "*/5 * * * *", zones: ["a", "b"] },
      template: container({ ports: [{ containerPort: 80, protocol: "TCP" }] }),
    });
  });

  test("gives a rule's message, reason and path", async () => {
    await expect(attempt({ lucky: { n: 13, s: "today" } })).rejects.toThrow(
      "spec.lucky.n: Forbidden: not today",
    );
    await expect(attempt({ ports: { min: 2, max: 1 } })).rejects.toThrow("min is above max");
  });

  test("constrains names and requires a spec", async () => {
    await expect(attempt({}, "forbidden")).rejects.toThrow("that name is taken");
    await expect(attempt({}, "a".repeat(31))).rejects.toThrow("metadata.name");
    await expect(attempt(undefined)).rejects.toThrow("spec: Required");
  });

  test("keeps an immutable field as it is", async () => {
    const saved = await post(WIDGETS, widget({ routes: [{ name: "a", port: 1 }] }, "fixed"));
    const update = (route) =>
      plane.connection.request({
        method: "PUT",
        path: `${WIDGETS}/fixed`,
        body: { ...saved, spec: { routes: [route] } },
      });
    await expect(update({ name: "a", port: 2 })).rejects.toThrow("cannot be changed");
    await expect(update({ name: "a" })).rejects.toThrow("port cannot be removed");
  });

  describe("with unions and overrides", () => testUnions(plane));

  describe("kubectl", () => {
    beforeAll(async () => {
      const saved = await post(WIDGETS, {
        ...widget({ tier: "gold", port: 8080 }, "shown"),
        status: { replicas: 9 },
      });
      expect(saved.status).toBeUndefined();
      const ready = {
        type: "Ready",
        status: "True",
        reason: "Done",
        message: "",
        lastTransitionTime: "2030-01-02T03:04:05Z",
      };
      const body = {
        ...saved,
        status: { replicas: 1, selector: "app=shown", conditions: [ready] },
      };
      await plane.connection.request({ method: "PUT", path: `${WIDGETS}/shown/status`, body });
      await post(WIDGETS, widget({ tier: "silver" }, "scaled"));
    });

    test("get shows the columns, by short name and selected field", async () => {
      const { stdout } = await kubectl("get", "wd", "--field-selector", "spec.tier=gold");
      expect(stdout).toMatch(
        /^NAME +TIER +WANTED PODS +READY +AGE\nshown +gold +1 +True +\d+[sm]\w*\n$/,
      );
    });

    test("get shows the other columns when it is wide, by category", async () => {
      expect((await kubectl("get", "gadgets", "-o", "wide")).stdout).toMatch(
        /AGE +PORT\n[^]*shown .* 8080\n/,
      );
    });

    test("applies a CRD with a pod template on the client's side, which has a size limit", async () => {
      const crds = await crdsFromTypes(EVERYTHING);
      const file = `${plane.kubeconfigPath}.crds.yaml`;
      writeFileSync(file, crds.map(({ yaml }) => yaml).join("---\n"));
      expect((await kubectl("apply", "-f", file)).stdout).toContain(
        "widgets.markers.example.com configured",
      );
    });

    test("scale sets the replicas", async () => {
      await kubectl("scale", "widget/scaled", "--replicas=4");
      const get = (path) => plane.connection.request({ method: "GET", path: `${WIDGETS}/${path}` });
      expect((await get("scaled")).spec.replicas).toBe(4);
      expect((await get("shown/scale")).status).toEqual({ replicas: 1, selector: "app=shown" });
    });

    test("warns of a deprecated version, and does not find an unserved one", async () => {
      expect((await kubectl("get", "widgets.v1beta1.markers.example.com")).stderr).toContain(
        "Warning: Use v1.",
      );
      const path = WIDGETS.replace("/v1/", "/v1alpha1/");
      await expect(plane.connection.request({ method: "GET", path })).rejects.toMatchObject({
        code: 404,
      });
    });
  });

  test("takes kubebuilder's long spellings", async () => {
    const path = "/apis/markers.example.com/v1beta1/policyset";
    const policy = (spec) => ({
      apiVersion: "markers.example.com/v1beta1",
      kind: "Policy",
      metadata: { name: "a" },
      spec,
    });
    await expect(post(path, policy({ max: 10 }))).rejects.toThrow("spec.max");
    await post(path, policy({}));
    expect((await kubectl("get", "pb")).stdout).toMatch(/^NAME +MAX\na +3\n$/);
  });

  test("accepts a CRD around each built-in kind", async () => {
    // A CRD holds schemas, which are recursive.
    const resources = schemas.resources
      .map(({ resource }) => resource)
      .filter(({ kind }) => kind !== "CustomResourceDefinition");
    const files = {};
    for (const { group, version, kind } of resources) {
      const name = `${group || "core"}/${version}`;
      files[name] = [
        ...(files[name] ?? []),
        `${kind}?: import("kubeloom/kubernetes/${name}").${kind}`,
      ];
    }
    const kinds = Object.values(files).map(
      (fields, index) =>
        `/** @group example.com @version v1 */ interface Holder${index} { ${fields.join("; ")} }`,
    );
    const crds = await crdsOf(kinds.join("\n"));
    expect(crds.length).toBeGreaterThan(15);
    for (const crd of crds) await post(CRDS, crd, { dryRun: "All" });
  });

  test("accepts selectable fields however they and the schemas differ between versions", async () => {
    const kind = (name, version, fields, extra = "") =>
      `/** @kind ${name} @group example.com @version ${version} @selectablefield ${fields} */
      interface ${name}${version.slice(0, 2)} { a: string; b: string; ${extra} }`;
    const crds = await crdsOf(
      [
        kind("A", "v1 @storageversion", ".a .b"),
        kind("A", "v2", ".a .b", "c: string"),
        kind("B", "v1 @storageversion", ".a"),
        kind("B", "v2", ".b"),
        kind("C", "v1 @storageversion", ".a"),
        kind("C", "v2", ".a"),
      ].join("\n"),
    );
    expect(crds).toHaveLength(3);
    for (const crd of crds) await post(CRDS, crd, { dryRun: "All" });
  });

  test("accepts and rejects the same values as random types do, and as the types made from their CRD", () =>
    checkRoundTrips(plane));
});
