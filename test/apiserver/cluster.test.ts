// An extension API behind a real apiserver's aggregation layer, with a real controller manager.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect, InformerCache } from "kubeloom";
import { Apis, ApiServer, apiServiceManifests, memoryStorage } from "kubeloom/apiserver";
import { Manager } from "kubeloom/controller";
import { configMaps, namespaces } from "kubeloom/kubernetes/core/v1";
import { startControlPlane } from "kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { conformanceApis, testAggregatedRows } from "../conformance/aggregated.js";
import { crdFile } from "../conformance/servers.js";
import { workspace } from "../generator/support.js";
import { newNamespace } from "../support/cluster.js";
import { describeWithPlane } from "../support/control-plane.js";
import { byKey, recordingLogger, replayer } from "../support/recorders.js";
import {
  ask,
  blobs,
  meters,
  named,
  namesOf,
  PATIENCE,
  testSchemas,
  usages,
  moreSchemas,
  V1,
  widgets,
} from "./support.js";

const storages = new Map();
const apis = conformanceApis(
  (plural) => storages.set(plural, memoryStorage()).get(plural),
  moreSchemas,
)
  .serve(meters, {
    storage: memoryStorage(),
    subresources: { half: { get: ({ reading }) => ({ half: reading / 2 }) } },
  })
  .serve(usages, {
    get: ({ user }) => ({ metadata: {}, widgets: 7, askedBy: JSON.stringify(user) }),
    list: () => [named("all", { widgets: 7 })],
  });

const options = { apis, crds: [crdFile], serveApis: false };

describeWithPlane("an extension API", options, (plane) => {
  const stopping = new AbortController();
  const logger = recordingLogger();
  const direct = {};
  let manager, running;

  // The server has only the rights that its manifests give it.
  beforeAll(async () => {
    const target = { name: "toys", service: { namespace: "default", name: "toys" } };
    const roles = apiServiceManifests(apis, target).filter(({ kind }) => kind !== "APIService");
    const account = (name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });
    await plane.apply(account("toys"), account("nobody"), ...roles);
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "toys" });
    const metrics = { port: 0, host: "127.0.0.1" };
    manager = new Manager(await connect({ kubeconfig, logger }), { name: "toys", metrics });
    running = manager.add(new ApiServer(apis, plane.apiEndpoint)).run(stopping.signal);
    await Promise.race([running, plane.waitForApis()]);
    Object.assign(direct, { port: plane.apiEndpoint.port, ca: plane.ca.cert });
  });
  afterAll(async () => {
    stopping.abort();
    await running;
    await manager?.connection.close();
  });

  const space = workspace(afterAll);
  const kubectl = (line) =>
    promisify(execFile)(plane.binaries.kubectl, [
      `--kubeconfig=${plane.kubeconfigPath}`,
      `--cache-dir=${join(space.path, "cache")}`,
      ...line.split(" "),
    ]);
  const outputOf = async (line) => (await kubectl(line)).stdout;

  describe("passes the custom-resource rows on memory", () => {
    testAggregatedRows(plane, {
      compact: async () => storages.forEach((storage) => storage.compact()),
      every: process.env.KUBELOOM_AGGREGATED ? 1 : 10,
    });
  });

  test("installs no CRD, and is counted in its Manager's metrics", async () => {
    const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    expect(namesOf(await plane.connection.request({ path }))).toEqual([]);
    await plane.connection.client(blobs, "default").list();
    const scrape = async () =>
      (await fetch(`http://127.0.0.1:${manager.ports.metrics}/metrics`)).text();
    await expect
      .poll(scrape, PATIENCE)
      .toMatch(/^apiserver_request_total\{verb="LIST",.*resource="blobs".*code="200"\} [1-9]/m);
  });

  test("runs a kind's CEL rules, and its own subresource", async () => {
    const client = plane.connection.client(meters, "default");
    await expect(client.create(named("a", { reading: 3 }))).rejects.toThrow("must be even");
    await client.create(named("a", { reading: 4 }));
    await expect(client.patch("a", { reading: 2 })).rejects.toThrow("cannot go back");
    const path = `${V1}/namespaces/default/meters/a/half`;
    expect(await plane.connection.request({ path })).toEqual({ half: 2 });
  });

  test("works with kubectl's apply, get, explain and get -w", async () => {
    const namespace = await newNamespace(plane.connection);
    const apply = (color) => {
      const metadata = { name: "one", namespace };
      const type = { apiVersion: "test.example.com/v1", kind: "Widget" };
      space.write("widget.json", { ...type, metadata, spec: { color } });
      return outputOf(`apply -f ${join(space.path, "widget.json")}`);
    };
    expect(await apply("red")).toBe("widget.test.example.com/one created\n");
    expect(await outputOf(`get wg,usages -n ${namespace}`)).toMatch(
      /NAME +AGE\nwidget\S+one +\d+s\n\nNAME +WIDGETS\nusage\S+all +7\n/,
    );
    expect(await outputOf("explain meters.reading")).toContain("What the dial shows.");
    expect(await outputOf("explain widgets.spec")).toMatch(/color\t<string>\n.*red, green, blue/);

    const watching = kubectl(`get widgets -n ${namespace} -w --output-watch-events`);
    let seen = "";
    watching.child.stdout.on("data", (chunk) => (seen += chunk));
    watching.catch(() => {});
    onTestFinished(() => void watching.child.kill());
    await expect.poll(() => seen, PATIENCE).toMatch(/ADDED +one/);
    expect(await apply("blue")).toContain("configured");
    await expect(apply("pink")).rejects.toThrow(/spec.color: Unsupported value: "pink"/);
    await expect.poll(() => seen, PATIENCE).toMatch(/MODIFIED +one/);
  });

  test("gives `generate --cluster` a client, on which an informer and a controller run", async () => {
    await space.run({
      cluster: true,
      kubeconfig: plane.kubeconfigPath,
      groups: ["test.example.com"],
    });
    const generated = await import(join(space.path, "out/test.example.com/v1/index.ts"));
    expect(generated.widgets).toMatchObject({ ...widgets, subresources: ["scale", "status"] });
    expect(generated.usages.verbs).toEqual(["get", "list"]);
    expect(space.read("out/test.example.com/v1/types.ts")).toContain('"red" | "green" | "blue"');

    const namespace = await newNamespace(plane.connection);
    const ending = new AbortController();
    const operator = new Manager(plane.connection, { name: "painter", cache: { namespace } });
    operator
      .controller(generated.widgets)
      .owns(configMaps)
      .reconcile(async ({ metadata, spec }, context) => {
        await context.applyOwned(configMaps, named(metadata.name, { data: { color: spec.color } }));
        await context.applyStatus({ phase: spec.color });
      });
    const cache = new InformerCache(plane.connection, { namespace });
    const replay = replayer();
    cache.informer(generated.widgets).informer.addEventHandler(replay);
    const work = Promise.all([operator.run(ending.signal), cache.start(ending.signal)]);
    onTestFinished(async () => void (ending.abort(), await work));

    const client = plane.connection.client(generated.widgets, namespace);
    for (const name of ["a", "b"]) await client.create(named(name, { spec: { color: "red" } }));
    await client.patch("a", { spec: { color: "blue" } });
    await client.delete("b");
    await expect.poll(() => client.get("a"), PATIENCE).toHaveProperty("status.phase", "blue");
    const { items } = await client.list();
    await expect.poll(() => byKey(replay.state.values()), PATIENCE).toEqual(byKey(items));
    expect(replay.faults).toEqual([]);
  });

  describe("lets in", () => {
    const WIDGETS = `${V1}/namespaces/default/widgets`;
    const forged = { "x-remote-user": "admin", "x-remote-group": "system:masters" };
    const codeOf = async (how) => (await ask(direct, WIDGETS, { headers: forged, ...how })).code;
    const tokenOf = async (serviceAccount) =>
      JSON.parse(readFileSync(await plane.kubeconfigFor({ serviceAccount }), "utf8")).users[0].user
        .token;
    const bearer = (token, more) => ({ headers: { ...more, authorization: `Bearer ${token}` } });

    // Whoever can edit this ConfigMap is trusted, so a test can add an authority of its own.
    async function editTrust(change) {
      const client = plane.connection.client(configMaps, "kube-system");
      const { metadata, data } = await client.get("extension-apiserver-authentication");
      const key = "requestheader-client-ca-file";
      await client.patch(metadata.name, { data: { [key]: change(data[key]) } });
    }

    test("no forged identity: with no certificate, or one of another authority", async () => {
      expect(await codeOf({})).toBe(401);
      const stranger = await createCertificateAuthority("kubeloom-front-proxy-ca");
      expect(await codeOf(await stranger.issueClient("front-proxy-client"))).toBe(401);
      expect(await codeOf(await plane.ca.issueClient("front-proxy-client"))).toBe(401);
      expect(await codeOf(bearer("made-up", forged))).toBe(401);
    });

    test("a token's user, whatever the headers say, and only with a role", async () => {
      expect(await codeOf(bearer(plane.token))).toBe(200);
      const { code, body } = await ask(direct, WIDGETS, bearer(await tokenOf("nobody"), forged));
      expect([code, body.message]).toEqual([403, expect.stringContaining("default:nobody")]);
      expect(await codeOf(bearer(plane.token, { "impersonate-user": "nobody" }))).toBe(400);
    });

    test("an apply that creates only with leave to create, and tells handlers the user", async () => {
      const apiVersion = "rbac.authorization.k8s.io/v1";
      const rules = [{ apiGroups: ["*"], resources: ["blobs", "usages"], verbs: ["get", "patch"] }];
      await plane.apply(named("patcher", { apiVersion, kind: "Role", rules }), {
        ...named("patcher", { apiVersion, kind: "RoleBinding" }),
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "patcher" },
        subjects: [{ kind: "Group", name: "cn=a,ou=b" }],
      });
      const user = { groups: ["cn=a,ou=b"], extra: { "example.com/team": ["x", "y"] } };
      const zoe = plane.connection.with({ impersonate: { user: "zoë", ...user } });
      const usage = () => zoe.client(usages, "default").get("all");
      await expect.poll(usage, PATIENCE).toHaveProperty("limit", 5);
      expect(JSON.parse((await usage()).askedBy)).toEqual({
        username: "zoë",
        groups: ["cn=a,ou=b", "system:authenticated"],
        extra: user.extra,
      });
      const apply = () => zoe.client(blobs, "default").apply(named("mine"), { fieldManager: "z" });
      await expect(apply()).rejects.toThrow('cannot create resource "blobs"');
      await plane.connection.client(blobs, "default").create(named("mine"));
      await apply();
    });

    test("a new request-header authority with its allowed name alone, and an old one no more", async () => {
      const next = await createCertificateAuthority("next-front-proxy-ca");
      const proxy = await next.issueClient("front-proxy-client");
      expect(await codeOf(proxy)).toBe(401);
      await editTrust((bundle) => bundle + next.cert);
      await expect.poll(() => codeOf(proxy), PATIENCE).toBe(200);
      expect(await codeOf(await next.issueClient("someone-else"))).toBe(401);
      expect(await codeOf({ ...proxy, headers: { "x-remote-user": "no-role" } })).toBe(403);

      // This keeps a connection open, and a session to resume.
      const agent = new Agent({ keepAlive: true });
      onTestFinished(() => agent.destroy());
      expect(await codeOf({ ...proxy, agent })).toBe(200);
      await editTrust((bundle) => bundle.replace(next.cert, ""));
      await expect.poll(() => codeOf(proxy), PATIENCE).toBe(401);
      await expect.poll(() => codeOf({ ...proxy, agent }), PATIENCE).toBe(401);
      await expect.poll(() => plane.connection.request({ path: WIDGETS }), PATIENCE).toBeDefined();
    });
  });

  test.runIf(process.env.KUBELOOM_AGGREGATED)(
    "follows an apiserver that restarts with another authority",
    async () => {
      const next = await createCertificateAuthority("kubeloom-front-proxy-ca");
      const { cert, key } = await next.issueClient("next-proxy");
      const files = {
        "requestheader-client-ca": next.cert,
        "proxy-client-cert": cert,
        "proxy-client-key": key,
      };
      const flags = Object.entries(files).map(([name, text]) => {
        space.write(name, text);
        return `--${name}-file=${join(space.path, name)}`;
      });
      await plane.restart({
        apiServerFlags: [...flags, "--requestheader-allowed-names=next-proxy"],
      });
      await plane.waitForApis();
      await plane.connection.client(widgets, "default").create(named("after-rotation"));
      logger.lines.length = 0;
    },
  );

  // Last, since the rows above expect a cluster that collects nothing.
  test("has its objects collected by the real controller manager, by owner and by namespace", async () => {
    const program = execFile(plane.binaries.controllerManager, [
      `--kubeconfig=${plane.kubeconfigPath}`,
      "--controllers=garbagecollector,namespace",
      "--leader-elect=false",
      "--secure-port=0",
    ]);
    onTestFinished(() => void program.kill("SIGKILL"));
    const [kept, doomed] = [
      await newNamespace(plane.connection),
      await newNamespace(plane.connection),
    ];
    await plane.connection.client(widgets, doomed).create(named("a"));
    await plane.connection.client(namespaces).delete(doomed);
    const late = () =>
      plane.connection.client(widgets, doomed).create(named("late"), { dryRun: true });
    await expect
      .poll(() => late().catch(({ reason }) => reason), PATIENCE)
      .toMatch(/Forbidden|NotFound/);

    const [maps, toys] = [configMaps, widgets].map((each) => plane.connection.client(each, kept));
    const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, child) => ({
      metadata: { name: child, ownerReferences: [{ apiVersion, kind, name, uid }] },
    });
    const child = await toys.create(ownedBy(await maps.create(named("parent")), "child"));
    await maps.create(ownedBy(child, "grandchild"));
    await toys.create(named("unowned"));
    await maps.delete("parent");
    const left = async () => [...namesOf(await maps.list()), ...namesOf(await toys.list())];
    await expect.poll(left, PATIENCE).toEqual(["unowned"]);

    const all = async () => namesOf(await plane.connection.client(namespaces).list());
    await expect.poll(all, PATIENCE).not.toContain(doomed);
    expect(await storages.get("widgets").get(`${doomed}/a`)).toBeUndefined();
    // The server's own sweep would say so.
    expect(logger.lines.filter(({ level, name }) => level === "error" || name === "a")).toEqual([]);
  });
});

// A second plane is too dear for every run.
test.runIf(process.env.KUBELOOM_AGGREGATED)(
  "a plane serves `apis` by itself, across a restart",
  async () => {
    const own = new Apis(testSchemas).serve(blobs, { storage: memoryStorage() });
    await using plane = await startControlPlane({ apis: own, controllerManager: true });
    const client = plane.connection.client(blobs, "default");
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: "gone" }];
    await client.create({ metadata: { name: "orphan", ownerReferences } });
    await client.create(named("kept"));
    await client.waitForDeletion("orphan");
    await plane.restart();
    expect(namesOf(await client.list())).toEqual(["kept"]);
  },
);
