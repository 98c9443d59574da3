import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "kubeloom";
import { Apis, ApiServer, apiServiceManifests, memoryStorage } from "kubeloom/apiserver";
import { Manager, OwnCertificate, rbacManifests } from "kubeloom/controller";
import { secrets } from "kubeloom/kubernetes/core/v1";
import {
  conversionPatches,
  webhookConfigurations,
  Webhooks,
  WebhookServer,
} from "kubeloom/webhook";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import {
  dataOf,
  issue,
  keyringOf,
  nextStep,
} from "../../runtime/controller/certificate/rollover.js";
import { scanReports } from "../../generated/reports/reports.example.com/v1/index.js";
import { schemas } from "../../generated/reports/reports.example.com/v1/schemas.js";
import { temporaryFolder } from "../scaffold/support.js";
import { describeWithPlane } from "../support/control-plane.js";
import { scrape, serviceNetwork } from "../support/services.js";

vi.setConfig({ testTimeout: 180_000, hookTimeout: 180_000 });
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
const DAY = 86_400_000;
const ROLLOVERS = Number(process.env.KUBELOOM_ROLLOVERS ?? 1);

describe("a certificate's Secret", () => {
  const situation = { hosts: ["a"], lifetimeMs: DAY, hasSettled: false, trusted: "" };
  const step = async (keyring, changes?) =>
    (await nextStep(keyringOf(dataOf(keyring)), { ...situation, ...changes }))?.keyring;
  const holding = async (hosts, ms) => {
    const { pair, authority } = await issue(hosts, ms);
    return { serving: pair, authorities: [authority] };
  };

  test("adds an authority, then switches, then retires the old one, each after an overlap", async () => {
    expect(await step(await holding(["a"], DAY), { hasSettled: true })).toBeUndefined();
    const old = await holding(["a"], DAY / 4);
    const staged = await step(old);
    expect(staged).toMatchObject({ serving: old.serving, authorities: { length: 2 } });
    expect(await step(staged)).toBeUndefined();
    const switched = await step(staged, { hasSettled: true });
    expect(switched).toEqual({ serving: staged.next, authorities: staged.authorities });
    expect(await step(switched)).toBeUndefined();
    const { authorities } = await step(switched, { hasSettled: true });
    expect(authorities).toEqual(staged.authorities.filter((each) => each !== old.authorities[0]));
  });

  test("gets a certificate at once if its own has expired or lacks a name", async () => {
    for (const old of [await holding(["a"], -1000), await holding(["b"], DAY)]) {
      const fresh = await step(old);
      expect(fresh.serving).not.toEqual(old.serving);
      expect(fresh.authorities).toContain(old.authorities[0]);
    }
    // A replica of the release before finds its own name still there.
    expect(await step(await step(await holding(["b"], DAY)), { hosts: ["b"] })).toBeUndefined();
  });

  test.for(["ca.crt", "tls.crt", "tls.key"])("has nothing to serve with a bad %s", async (key) => {
    const [data, other] = [dataOf(await holding(["a"], DAY)), dataOf(await holding(["a"], DAY))];
    expect(keyringOf(data).serving).toBeDefined();
    for (const value of ["", "AAAA", data[key].slice(0, 200), other[key]])
      expect(keyringOf({ ...data, [key]: value }).serving).toBeUndefined();
  });
});

test.for([
  ["needs a secret and its services", () => new OwnCertificate({ secret: "a" })],
  ["needs a secret and its services", () => new OwnCertificate({ webhooks: new Webhooks() })],
  ["name of a Service", () => new OwnCertificate({ secret: "a", services: ["a.b"] })],
  ["lifetimeMs", () => new OwnCertificate({ lifetimeMs: 90 })],
  ["need a certDir", () => new Manager({}, { name: "a", metrics: { port: 0, secure: true } })],
  ["only with", () => new Manager({}, { name: "a", metrics: { port: 0, certDir: "a" } })],
])("refuses options: %s", ([message, make]) => expect(make).toThrow(message));

const network = serviceNetwork();
const folder = temporaryFolder();

describeWithPlane("an operator's own certificate", { apiServerFlags: network.flags }, (plane) => {
  const namespace = "default";
  const names = { group: "example.com", kind: "Note", plural: "notes", scope: "Namespaced" };
  const [v1, v2] = ["v1", "v2"].map((version) => ({ ...names, version }));
  const same = ({ spec }) => ({ spec });
  const webhooks = new Webhooks();
  webhooks.validate(v1, () => {});
  webhooks.convert(v2, { v1: { toHub: same, fromHub: same } });
  const target = { name: "notes", service: { namespace, name: "notes" } };
  const [configuration] = webhookConfigurations(webhooks, target);
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object" } } } };
  const plainCrd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "notes.example.com" },
    spec: {
      group: names.group,
      scope: names.scope,
      names: { kind: names.kind, plural: names.plural },
      versions: ["v1", "v2"].map((name) => ({
        name,
        served: true,
        storage: name === "v2",
        schema,
      })),
    },
  };
  const crd = {
    ...plainCrd,
    spec: { ...plainCrd.spec, ...conversionPatches(webhooks, target)[0].spec },
  };
  const pathOf = ({ apiVersion, kind, metadata }) =>
    `/apis/${apiVersion}/${kind.toLowerCase()}s/${metadata.name}`;
  const read = (object) => plane.connection.request({ path: pathOf(object) });
  const bundles = async () => [
    (await read(configuration)).webhooks[0].clientConfig.caBundle,
    (await read(crd)).spec.conversion.webhook.clientConfig.caBundle,
  ];
  const store = () => plane.connection.client(secrets, namespace);
  const data = async () => (await store().get("notes-tls")).data;
  const trust = async () => ({ ca: atob((await bundles())[0]), servername: "notes.default.svc" });
  // It is validated at v1, and converted both ways.
  const write = () =>
    plane.connection
      .client(v1, namespace)
      .create({ metadata: { name: "a" }, spec: {} }, { dryRun: true });

  function operatorOf(lifetimeMs?) {
    const options = { secret: "notes-tls", services: ["notes"], webhooks, lifetimeMs };
    const certificate = new OwnCertificate(options);
    const server = new WebhookServer(webhooks, { certificate, port: 0, host: "127.0.0.1" });
    const metrics = { port: 0, host: "127.0.0.1", secure: true };
    const setup = (manager) => void manager.add(server);
    return { server, operator: { name: "notes", certificate, metrics, setup } };
  }

  async function run(operator) {
    const lines = [];
    const log = (fields, message) => lines.push(`${message} ${fields.err ?? ""}`.trim());
    const logger = { debug() {}, info: log, warn: log, error: log };
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "notes", namespace });
    const manager = new Manager(await connect({ kubeconfig, namespace, logger }), operator);
    operator.setup?.(manager);
    const stopping = new AbortController();
    const running = manager.run(stopping.signal).finally(() => manager.connection.close());
    const stop = () => (stopping.abort(), running);
    onTestFinished(stop);
    await manager.elected;
    return { manager, lines, stop };
  }

  async function replicas(count, lifetimeMs?) {
    const all = await Promise.all(
      Array.from({ length: count }, async () => {
        const { server, operator } = operatorOf(lifetimeMs);
        return { ...(await run(operator)), port: await server.listening() };
      }),
    );
    network.ports = all.map(({ port }) => port);
    await eventually(write);
    return all;
  }

  beforeAll(async () => {
    const service = { apiVersion: "v1", kind: "Service", metadata: target.service };
    const rbac = await rbacManifests(operatorOf().operator, { namespace });
    await plane.apply(...rbac, crd, configuration, {
      ...service,
      spec: { ports: [{ port: 443 }] },
    });
  });

  test("is issued once by racing replicas, and fails no request as it rolls over", async () => {
    // The clock stands ahead, and moves only to make a renewal due. So nothing expires, however slow the machine.
    const [start, lifetimeMs] = [Date.now() + 1_800_000, 24_000];
    const clock = vi.spyOn(Date, "now").mockReturnValue(start);
    onTestFinished(() => clock.mockRestore());
    const all = await replicas(3, lifetimeMs);
    const logged = (line) => all.flatMap(({ lines }) => lines).filter((each) => each === line);
    const serials = new Set();
    const deadline = performance.now() + ROLLOVERS * 120_000;
    const done = () => logged("Retired the old authority").length;
    const isDone = () => done() >= ROLLOVERS;
    const load = async (request) => {
      let count = 0;
      for (; !isDone() && performance.now() < deadline; count++)
        await Promise.all([request(), sleep(ROLLOVERS > 1 ? 5 : 100)]);
      return count;
    };
    // The apiserver keeps its connections, so these make new ones, trusting what it does.
    const shakeHands = async () => {
      const trusted = await trust();
      for (const { port } of all) serials.add((await scrape(port, trusted, "", "/readyz")).serial);
      if (!isDone()) clock.mockReturnValue(start + (done() + 1) * lifetimeMs * 0.75);
    };
    const counts = await Promise.all([write, write, shakeHands].map(load));

    expect(isDone()).toBe(true);
    expect(Math.min(...counts)).toBeGreaterThan(10);
    expect(serials.size).toBe(ROLLOVERS + 1);
    expect(logged("Issued a certificate")).toHaveLength(1);
    expect(all.flatMap(({ lines }) => lines).join()).not.toMatch(/forbidden|cannot|KEY/i);
  }, 600_000);

  test("outlives a deleted or damaged Secret and wiped bundles, and lets its CRD go on", async () => {
    await store().delete("notes-tls");
    const [{ port }] = await replicas(2);
    const before = await data();
    const whole = async () => {
      expect(await data()).toEqual(before);
      expect(await bundles()).toEqual([before["ca.crt"], before["ca.crt"]]);
    };
    await eventually(whole);
    await store().delete("notes-tls");
    await eventually(whole);
    await store().patch("notes-tls", { data: { "tls.key": "AAAA" } });
    await eventually(whole);
    for (const object of [configuration, crd]) {
      const { metadata } = await read(object);
      const body = { ...object, metadata };
      await plane.connection.request({ method: "PUT", path: pathOf(object), body });
    }
    await eventually(whole);
    expect((await scrape(port, await trust(), "", "/readyz")).status).toBe(200);

    await eventually(() => plane.apply(plainCrd));
    expect((await read(crd)).spec.conversion).toEqual({ strategy: "None" });
    await plane.apply(crd);
    await eventually(whole);
  });

  test("serves metrics only to those whom the cluster allows", async () => {
    const [{ manager }] = await replicas(1);
    const get = async (token?) => scrape(manager.ports.metrics, await trust(), token);
    const { status } = await plane.connection.request({
      method: "POST",
      path: "/api/v1/namespaces/default/serviceaccounts/notes/token",
      body: { spec: {} },
    });
    expect(await get()).toMatchObject({ status: 401, body: "Unauthorized" });
    expect((await get("made-up")).status).toBe(401);
    expect((await get(status.token)).status).toBe(403);
    expect((await get(plane.token)).body).toContain("rest_client_requests_total");
    await expect(fetch(`http://127.0.0.1:${manager.ports.metrics}/metrics`)).rejects.toThrow();
  });

  test("is not needed for metrics that have a certDir, and needs no Secret for itself", async () => {
    const { cert, key } = await plane.ca.issueServer();
    writeFileSync(join(folder, "tls.crt"), cert);
    writeFileSync(join(folder, "tls.key"), key);
    const metrics = { port: 0, host: "127.0.0.1", secure: true };
    for (const [options, trusted] of [
      [{ metrics: { ...metrics, certDir: folder } }, { ca: plane.ca.cert }],
      [{ metrics, certificate: new OwnCertificate() }, { rejectUnauthorized: false }],
    ]) {
      const { manager } = await run({ name: "notes", ...options });
      expect((await eventually(() => scrape(manager.ports.metrics, trusted))).status).toBe(401);
    }
  });

  test("fills in an APIService, and leaves alone a call to another Service", async () => {
    const apis = new Apis(schemas).serve(scanReports, { storage: memoryStorage() });
    const certificate = new OwnCertificate({ secret: "apis-tls", services: ["apis"] });
    const server = new ApiServer(apis, { certificate, port: 0, host: "127.0.0.1" });
    const operator = { name: "apis", certificate, setup: (manager) => void manager.add(server) };
    const manifests = (name) =>
      apiServiceManifests(apis, { name: "notes", service: { namespace, name } });
    const foreign = manifests("other").at(-1);
    const rbac = await rbacManifests(operator, { namespace, serviceAccount: "notes" });
    await plane.apply(...rbac, ...manifests("other"));
    await run(operator);
    network.ports = [await server.listening()];
    expect((await read(foreign)).spec.caBundle).toBeUndefined();

    // Any other Service would need endpoints to count as available.
    const spec = { type: "ExternalName", externalName: "127.0.0.1" };
    const metadata = { namespace, name: "apis" };
    await plane.apply({ apiVersion: "v1", kind: "Service", metadata, spec }, ...manifests("apis"));
    const path = `/apis/${foreign.spec.group}/${foreign.spec.version}`;
    const { resources } = await eventually(() => plane.connection.request({ path }));
    expect(resources).toContainEqual(expect.objectContaining({ name: scanReports.plural }));
    const late = new Apis(schemas).serve(scanReports, { storage: memoryStorage() });
    expect(() => new ApiServer(late, { certificate })).toThrow("in use already");
  });

  test("holds up neither controllers nor a stop while it may not have its Secret", async () => {
    const certificate = new OwnCertificate({ secret: "other", services: ["notes"] });
    const server = new WebhookServer(webhooks, { certificate, port: 0, host: "127.0.0.1" });
    const { lines, stop } = await run({ name: "a", certificate, setup: (it) => it.add(server) });
    await eventually(() => expect(lines.join()).toMatch(/Cannot keep the certificate.*forbidden/));
    expect(server.isReady()).toBe(false);
    await stop();
  });
});
