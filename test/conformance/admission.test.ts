// Each scenario runs on the fake and on a real apiserver, with the same Webhooks. All that the
// client gets and all that the handlers see must be equal.
import { connect } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, namespaces, pods } from "kubeloom/kubernetes/core/v1";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { webhooks as cronTabHooks } from "../../examples/crontab/webhooks.js";
import { schemas as examples } from "../../generated/examples/fake.js";
import * as v1 from "../../generated/examples/stable.example.com/v1/index.js";
import * as v2 from "../../generated/examples/stable.example.com/v2/index.js";
import { describeWithPlane } from "../support/control-plane.js";
import { normalizer } from "./transcript.js";

let log = [];
let server;

const note = (hook) => (_, review) => {
  const { uid: _uid, userInfo: _user, object, oldObject, ...request } = review.request;
  const brief = (each) => each && [each.apiVersion, each.kind, each.metadata.name, each.data];
  log.push({ hook, ...request, object: brief(object), oldObject: brief(oldObject) });
};
const on = (label) => ({ name: `${label}.example.com`, objectSelector: select(label) });
const select = (label) => ({ matchExpressions: [{ key: label, operator: "Exists" }] });
const append = (letter) => (map) =>
  void (map.data = { ...map.data, trail: (map.data?.trail ?? "") + letter });
const rule = (group, resource, more?) => ({
  apiGroups: [group],
  apiVersions: ["v1"],
  resources: [resource],
  operations: ["*"],
  ...more,
});
const teamA = { matchLabels: { team: "a" } };

const webhooks = new Webhooks()
  .default(configMaps, append("a"), { ...on("again"), reinvocationPolicy: "IfNeeded" })
  .default(configMaps, append("b"), on("once"))
  .default(configMaps, (map) => void (map.metadata.labels.late = "yes"), on("early"))
  .default(configMaps, append("l"), on("late"))
  .default(configMaps, (map) => void Object.assign(map, { stray: 1 }), on("stray"))
  .default(configMaps, (map) => void Object.assign(map, { data: 1 }), on("spoil"))
  .default(
    configMaps,
    async (map, { request }) => {
      const maps = server.client(configMaps, request.namespace);
      map.data = { ...map.data, ...(await maps.get("source")).data };
      // The first attempt loses to this write.
      if (request.operation === "UPDATE" && !request.oldObject.data.raced && !map.data.raced)
        await maps.patch(map.metadata.name, { data: { raced: "yes" } });
    },
    on("calls-back"),
  )
  .validate(
    configMaps,
    {
      create(map, { invalid, deny, warn }) {
        warn("careful");
        if (map.data.say === "invalid") invalid("data.say", "is wrong");
        if (map.data.say === "deny") deny("not today");
      },
      delete: (_, { deny }) => deny("it stays"),
    },
    on("judge"),
  )
  .raw({ ...on("seen"), mutating: true, rules: [rule("", "configmaps")] }, note("mutating"))
  .raw(
    { ...on("seen"), name: "seen.again.com", rules: [rule("", "configmaps")] },
    note("validating"),
  )
  .raw(
    {
      name: "team.example.com",
      namespaceSelector: teamA,
      rules: [rule("", "configmaps"), rule("", "namespaces", { scope: "Cluster" })],
    },
    note("team"),
  )
  .default(configMaps, append("c"), {
    ...on("conditional"),
    matchConditions: [
      { name: "asked", expression: 'object.data.ask == "yes"' },
      { name: "new", expression: 'oldObject == null && request.?name.orValue("") != "exempt"' },
    ],
  })
  .default(configMaps, (map) => void (map.data = { wiped: "" }), on("wipe"))
  .default(configMaps, append("i"), {
    ...on("ignored"),
    failurePolicy: "Ignore",
    matchConditions: [{ name: "fails", expression: "object.missing == 1" }],
  })
  .raw({ name: "scale.example.com", rules: [rule("apps", "deployments/scale")] }, note("scale"))
  .raw({ name: "evict.example.com", rules: [rule("", "pods/eviction")] }, (_, { deny }) =>
    deny("no eviction"),
  );
for (const [path, hook] of cronTabHooks.hooks) webhooks.hooks.set(path, hook);

const labelled = (name, labels, data = {}) => ({
  metadata: { name, labels: Object.fromEntries(labels.map((label) => [label, "yes"])) },
  data,
});
const template = { spec: { containers: [{ name: "web", image: "nginx" }] } };
const cronTab = (spec) => ({ metadata: { name: "job" }, spec });

const scenarios = {
  async "mutating webhooks run in order, and again if they ask"({ maps, see }) {
    await see(maps.create(labelled("alone", ["again"])));
    await see(maps.create(labelled("both", ["again", "once"])));
    await see(maps.create(labelled("chained", ["early"])));
    await see(maps.apply(labelled("applied", ["once"]), { fieldManager: "me" }));
    await see(maps.create(labelled("stray", ["stray"])));
    await see(maps.create(labelled("spoilt", ["spoil"])).catch(({ code }) => code));
  },
  async "match conditions choose, and one that fails follows the failure policy"({ maps, see }) {
    await see(maps.create(labelled("asked", ["conditional"], { ask: "yes" })));
    await see(maps.patch("asked", { data: { trail: "" } }));
    await see(maps.create(labelled("spoilt", ["conditional", "wipe"], { ask: "yes" })));
    await see(maps.create(labelled("unasked", ["conditional"], { ask: "no" })));
    await see(maps.create(labelled("exempt", ["conditional"], { other: "" })));
    await see(maps.create(labelled("failing", ["conditional"], { other: "" })));
    await see(maps.create(labelled("ignored", ["ignored"])));
  },
  async "denials and warnings reach the client"({ maps, see }) {
    for (const say of ["invalid", "deny", "fine"])
      await see(maps.create(labelled(say, ["judge"], { say })));
    await see(maps.delete("fine"));
  },
  async "handlers see the same requests"({ maps, see }) {
    await see(maps.create(labelled("dry", ["seen"]), { dryRun: true, fieldManager: "me" }));
    await see(maps.create(labelled("map", ["seen"])));
    await see(maps.patch("map", { data: { a: "1" } }));
    await see(maps.patch("map", { data: { a: "1" } }));
    await see(maps.delete("map", { propagationPolicy: "Background" }));
  },
  async "a handler can call the server, and a write that it overtakes is tried again"({
    maps,
    see,
  }) {
    await maps.create(labelled("source", [], { copied: "yes" }));
    await see(maps.create(labelled("map", ["calls-back"])));
    await see(maps.patch("map", { data: { mine: "yes" } }));
  },
  async "namespaceSelector looks at the namespace, or at the Namespace itself"({ maps, see }) {
    await see(maps.create(labelled("outside", [])));
    await see(server.client(namespaces).create({ metadata: { name: "a", labels: { team: "a" } } }));
    await see(server.client(configMaps, "a").create(labelled("inside", [])));
  },
  async "subresources have bodies of their own"({ namespace, see }) {
    const labels = { app: "web" };
    const spec = {
      selector: { matchLabels: labels },
      template: { ...template, metadata: { labels } },
    };
    await server.client(deployments, namespace).create({ metadata: { name: "web" }, spec });
    await server.request({
      method: "PUT",
      path: `/apis/apps/v1/namespaces/${namespace}/deployments/web/scale`,
      body: { metadata: { name: "web" }, spec: { replicas: 2 } },
    });
    await server.client(pods, namespace).create({ metadata: { name: "web" }, ...template });
    const path = `/api/v1/namespaces/${namespace}/pods/web/eviction`;
    const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: "web" } };
    await see(server.request({ method: "POST", path, body }));
  },
  async "objects convert, and are validated at the webhook's version"({ older, newer, see }) {
    await see(newer.create(cronTab({ schedule: { minute: "99" } })));
    await see(newer.create(cronTab({ schedule: { minute: "*", hour: "3" } })));
    await see(older.get("job"));
    await see(older.patch("job", { spec: { cronSpec: "5 4 * * *" } }));
    await see(newer.list().then(({ items }) => items));
  },
  async "field owners hold across converted versions"({ older, newer, see }) {
    const [a, b] = [{ fieldManager: "a" }, { fieldManager: "b" }];
    await see(older.apply(cronTab({ cronSpec: "1 2 * * *", replicas: 2 }), a));
    await see(newer.apply(cronTab({ schedule: { minute: "7" } }), b));
    await see(newer.apply(cronTab({ schedule: { minute: "1" }, image: "own" }), b));
    await see(newer.apply(cronTab({ schedule: { minute: "1", hour: "2" } }), a));
    await see(older.apply(cronTab({ cronSpec: "9 9 * * *" }), { ...b, force: true }));
    await see(newer.patch("job", { spec: { schedule: { hour: "4" } } }));
  },
};

const crds = ["examples/crontab/manifests/crds"];
const logger = { debug() {}, info() {}, error() {}, warn: (...said) => log.push(said) };

describeWithPlane("webhooks on the fake and on a real apiserver", { crds, webhooks }, (plane) => {
  async function transcript(connection, namespace, scenario) {
    [server, log] = [connection, []];
    await server.client(namespaces).create({ metadata: { name: namespace } });
    await scenario({
      namespace,
      maps: server.client(configMaps, namespace),
      older: server.client(v1.cronTabs, namespace),
      newer: server.client(v2.cronTabs, namespace),
      see: async (answer) => log.push(await answer.catch((error) => error.status ?? error)),
    });
    await server.close();
    return normalizer()(log);
  }

  test.for(Object.entries(scenarios).map(([name, run], index) => ({ name, run, index })))(
    "$name",
    async ({ run, index }) => {
      const fake = new FakeServer({ schemas: [builtIns, examples], webhooks }).connect({ logger });
      const real = await connect({ kubeconfig: plane.kubeconfigPath, logger });
      const expected = await transcript(real, `test-${index}`, run);
      expect(expected).not.toEqual([]);
      expect(await transcript(fake, `test-${index}`, run)).toEqual(expected);
    },
  );
});
