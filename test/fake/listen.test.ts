// Stock kubectl and helm, against a fake on loopback.
import { execFile, spawn, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { connect } from "kubeloom";
import { deployments } from "kubeloom/kubernetes/apps/v1";
import { configMaps, secrets } from "kubeloom/kubernetes/core/v1";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer, findBinaries } from "kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { schemas as examples } from "../../generated/examples/fake.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { configMap, start } from "./support.js";

const fixture = (name) => join(import.meta.dirname, "fixtures", name);
const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";

/** A listening fake for one suite, and the environment that keeps a program to it. */
function served() {
  const server = new FakeServer({ schemas: [schemas, examples], workloads: true });
  const env = { PATH: process.env.PATH };
  beforeAll(async () => {
    env.HOME = mkdtempSync(join(tmpdir(), "kubeloom-home-"));
    env.KUBECONFIG = (await server.listen()).kubeconfigPath;
  });
  afterAll(() => server.close().then(() => rmSync(env.HOME, { recursive: true })));
  async function run(program, line, ...more) {
    const args = [...line.split(" "), ...more];
    const { stdout, stderr } = await promisify(execFile)(program, args, { env, timeout: 60_000 });
    expect(stderr).toBe("");
    return stdout;
  }
  return { server, env, run };
}

describeUnless(noControlPlane, "kubectl", () => {
  const { server, env, run } = served();
  let program;
  const kubectl = (...args) => run(program, ...args);
  beforeAll(async () => {
    program = (await findBinaries()).kubectl;
    await kubectl("apply -f", fixture("chart/crds/orders.yaml"));
    await kubectl("apply -f", fixture("shop/objects.yaml"));
  });

  test("apply changes, leaves alone and refuses", async () => {
    expect(await kubectl("apply -f", fixture("shop/objects.yaml"))).toBe(
      "deployment.apps/web unchanged\nconfigmap/settings unchanged\norder.shop.example.com/first unchanged\n",
    );
    await kubectl("set image deployment/web web=other");
    expect(await kubectl("apply -f", fixture("shop/objects.yaml"))).toContain("web configured");
    expect(server.objects(deployments)[0].spec.template.spec.containers).toMatchObject([
      { image: "web:1" },
    ]);
    expect(await kubectl("apply --server-side -f", fixture("chart/crds/orders.yaml"))).toContain(
      "applied",
    );
    await expect(kubectl("apply -f", fixture("shop/misspelt.yaml"))).rejects.toThrow(
      'unknown field "spec.colour"',
    );
  });

  test("get prints columns, of built-in, installed and generated kinds", async () => {
    const spec = { cronSpec: "5 4 * * *" };
    server.seed([
      { apiVersion: "stable.example.com/v1", kind: "CronTab", metadata: { name: "job" }, spec },
    ]);
    const printed = await kubectl("get deploy,orders,crontabs.v1.stable.example.com -o wide");
    expect(printed.replace(/ +/g, " ").replace(/\b\d+s\b/g, "0s")).toBe(
      `NAME READY UP-TO-DATE AVAILABLE AGE CONTAINERS IMAGES SELECTOR
deployment.apps/web 2/2 2 2 0s web web:1 app=web

NAME COUNT READY
order.shop.example.com/first 3 

NAME SCHEDULE IMAGE READY AGE
crontab.stable.example.com/job 5 4 * * * 0s
`,
    );
    expect(await kubectl("get all -o name")).toContain("deployment.apps/web");
  });

  test("get -w prints changes as they come", async () => {
    const child = spawn(program, ["get", "configmaps", "-w"], { env });
    onTestFinished(() => void child.kill());
    let printed = "";
    child.stdout.on("data", (chunk) => (printed += chunk));
    await vi.waitFor(() => expect(printed).toContain("settings"), 30_000);
    server.seed([configMap("later", { data: { a: "1", b: "2" } })]);
    await vi.waitFor(() => expect(printed).toMatch(/^later +2 +\d+s$/m), 30_000);
  });

  test("describe and explain", async () => {
    const described = await kubectl("describe deployment/web order/first");
    expect(described).toMatch(/2 desired \| 2 updated \| 2 total \| 2 available[^]*Count: +3/);
    expect(await kubectl("explain deployment.spec.template.spec.containers")).toMatch(
      /FIELD: containers <\[\]Container>[^]*name\t<string> -required-/,
    );
    expect(await kubectl("explain orders.spec.count")).toContain("How many to send.");
  });

  test("scale, rollout status and wait follow a workload", async () => {
    await server.workloads.hold();
    await kubectl("scale deployment/web --replicas=3");
    const waits = [
      kubectl("rollout status deployment/web"),
      kubectl("wait deployment/web --for=jsonpath={.status.readyReplicas}=3"),
    ];
    const watches = () => server.actions.filter((a) => a.verb === "watch" && a.group === "apps");
    await vi.waitFor(() => expect(watches().length).toBeGreaterThan(1), 30_000);
    await server.workloads.release();
    expect(await Promise.all(waits)).toEqual([
      expect.stringMatching(/2 of 3 updated replicas are available[^]*successfully rolled out/),
      "deployment.apps/web condition met\n",
    ]);
    await server.workloads.fail();
    await expect(kubectl("rollout status deployment/web")).rejects.toThrow("progress deadline");
  });

  test("create reads the common kinds from protobuf, and explains itself for the rest", async () => {
    await kubectl("create namespace team");
    await kubectl("create configmap made -n team --from-literal=a=é --from-literal=b=");
    await kubectl("create secret generic made --from-literal=a=1");
    expect(server.objects(configMaps).at(-1).data).toEqual({ a: "é", b: "" });
    expect(server.objects(secrets)).toMatchObject([{ data: { a: btoa("1") }, type: "Opaque" }]);
    await expect(kubectl("create deployment other --image=web")).rejects.toThrow(
      /reads no Deployment in that form. Send JSON/,
    );
  });

  test("delete waits until the objects are gone", async () => {
    await kubectl("delete --cascade=foreground -f", fixture("shop/objects.yaml"));
    expect(server.objects(deployments)).toEqual([]);
    await expect(kubectl("get order first")).rejects.toThrow("NotFound");
  });
});

describeUnless(noHelm, "helm", () => {
  const { server, run } = served();

  test("installs a chart with a CRD and a hook, upgrades it and removes it", async () => {
    const helm = (line, ...more) => run("helm", `${line} -n shop`, ...more);
    const replicas = () => server.objects(deployments).map(({ status }) => status.readyReplicas);
    await helm("install --create-namespace --wait shop", fixture("chart"));
    expect(replicas()).toEqual([1]);
    await helm("upgrade --wait --set replicas=2 shop", fixture("chart"));
    expect(replicas()).toEqual([2]);
    expect(await helm("history shop")).toMatch(/superseded[^]*deployed/);
    await helm("uninstall shop");
    expect([replicas(), server.objects(secrets)]).toEqual([[], []]);
  });
});

describe("a listener", () => {
  const call = ({ url, ca, token }, path, { body, headers, ...options } = {}) =>
    new Promise((resolve, reject) => {
      headers = { authorization: `Bearer ${token}`, ...headers };
      request(url + path, { ca, headers, agent: false, ...options }, resolve)
        .on("error", reject)
        .end(body);
    });
  const MAPS = "/api/v1/namespaces/default/configmaps";

  test("needs its token, holds it to its rules, and never records it", async () => {
    const { server } = start();
    const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }];
    const listener = await server.listen({ rules });
    const code = async (...args) => (await call(...args)).resume().statusCode;
    expect(listener.url).toMatch(/^https:\/\/127\.0\.0\.1:/);
    expect(await code({ ...listener, token: "wrong" }, "/version")).toBe(401);
    expect(await code(listener, MAPS, { headers: { authorization: "" } })).toBe(401);
    expect(await code(listener, MAPS)).toBe(200);
    expect(await code(listener, "/api/v1/secrets")).toBe(403);
    expect(await code(listener, MAPS, { method: "OPTIONS" })).toBe(405);
    expect(server.actions).toHaveLength(2);
    expect(JSON.stringify(server.actions)).not.toContain(listener.token);
  });

  test.for([
    ["application/json", "x".repeat(4 * 2 ** 20), 413, "limit is 3145728"],
    ["application/vnd.kubernetes.protobuf", "{}", 415, "it is malformed"],
    ["application/vnd.kubernetes.protobuf", "k8s\0\n\x7f", 415, "Send JSON"],
  ])("refuses a bad body: %#", async ([type, body, code, words]) => {
    const options = { method: "POST", body, headers: { "content-type": type } };
    const answer = JSON.parse(await text(await call(await start().server.listen(), MAPS, options)));
    expect(answer).toMatchObject({ code, message: expect.stringContaining(words) });
  });

  test("closes with a watch open, and leaves the fake running", async () => {
    const { server, maps } = start();
    const listener = await server.listen();
    await using connection = await connect({ kubeconfig: listener.kubeconfigPath });
    await connection.client(configMaps, "default").create(configMap("a"));
    const watch = text(await call(listener, `${MAPS}?watch=true`)).catch(() => "cut off");
    await listener.close();
    expect([await watch, existsSync(listener.kubeconfigPath)]).toEqual(["cut off", false]);
    expect((await maps.list()).items).toHaveLength(1);
  });

  test("fails on a port that is taken", async () => {
    const { server } = start();
    const port = Number(new URL((await server.listen()).url).port);
    await expect(server.listen({ port })).rejects.toThrow("EADDRINUSE");
  });

  test("bounds the history, the actions and a watch that is not read", async () => {
    const { server, connection, maps } = start();
    await server.listen();
    const { resourceVersion } = (await maps.create(configMap("a"))).metadata;
    const watch = () => connection.stream({ path: MAPS, query: { watch: true, resourceVersion } });
    const unread = await watch();
    for (let i = 0; i < 80; i++) await maps.patch("a", { data: { a: `${i}`.padEnd(1e6, ".") } });

    const events = (await text(unread)).trim().split("\n");
    expect(events.map((line) => parseInt(JSON.parse(line).object.data.a))).toEqual([
      ...Array(17).keys(),
    ]);
    expect(await text(await watch())).toContain('"code":410');
    expect(server.writes.length).toBeLessThan(17);
  });
});
