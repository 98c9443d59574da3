import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { startControlPlane } from "kubeloom/testing";
import { expect, test } from "vitest";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { etcdFlags } from "../../runtime/testing/envtest/flags.js";
import { freePort } from "../../runtime/testing/envtest/ports.js";
import { describeUnless, noControlPlane } from "../support/control-plane.js";
import { failure, startFaultProxy } from "../support/fault-proxy.js";
import { byKey, recordingLogger } from "../support/recorders.js";
import { eventually, scene } from "./harness.js";

/** An etcd whose data can be backed up and restored. */
async function restorableEtcd(onTestFinished) {
  const { etcd: binary } = await findBinaries();
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-restore-"));
  const url = `http://127.0.0.1:${await freePort()}`;
  let child;
  const call = async (path, body) => {
    const response = await fetch(`${url}/v3/kv/${path}`, {
      method: "POST",
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  const put = async (key, value) =>
    Number((await call("put", { key: btoa(key), value: btoa(value) })).header.revision);
  const start = (data) => {
    const env = process.arch === "arm64" ? { ETCD_UNSUPPORTED_ARCH: "arm64" } : {};
    child = spawn(binary, etcdFlags(join(folder, data), url), { env, stdio: "ignore" });
    return eventually(() => put("/elsewhere", ""));
  };
  const stop = (signal) => child.kill(signal) && once(child, "exit");
  onTestFinished(async () => {
    await stop("SIGKILL");
    rmSync(folder, { recursive: true });
  });
  await start("live");
  return {
    url,
    put,
    get: async (key) => atob((await call("range", { key: btoa(key) })).kvs[0].value),
    /** Writes as a busy cluster's other users do, until etcd is at `revision`. */
    async advanceTo(revision) {
      while ((await put("/elsewhere", "")) < revision);
    },
    /** Nothing else may use etcd meanwhile. */
    async backUp() {
      await stop("SIGTERM");
      cpSync(join(folder, "live"), join(folder, "backup"), { recursive: true });
      return start("live");
    },
    async restore() {
      await stop("SIGKILL");
      return start("backup");
    },
  };
}

/** A watch from the present resourceVersion of a stage, behind a proxy of its own. */
async function watchFromNow(plane, { direct, namespace }, { onTestFinished }) {
  const proxy = await startFaultProxy(plane);
  const connection = await connect({ kubeconfig: proxy.kubeconfig(), logger: recordingLogger() });
  onTestFinished(() => connection.close().then(proxy.close));
  const { resourceVersion } = (await direct.list()).metadata;
  const watch = connection.client(configMaps, namespace).watch({ resourceVersion });
  const events = [];
  const read = async () => {
    for await (const { type, object } of watch) events.push(`${type} ${object.metadata.name}`);
  };
  return { proxy, events, ended: read().catch((error) => error) };
}

describeUnless(
  noControlPlane,
  "after etcd is restored, and other writers overtake what was lost",
  () => {
    test("every cache that is wrong mends, and one that is right does not list", async (context) => {
      const etcd = await restorableEtcd(context.onTestFinished);
      const plane = await startControlPlane({ apiServerFlags: [`--etcd-servers=${etcd.url}`] });
      context.onTestFinished(plane.stop);
      const names = ["lostWrites", "sameVersion", "lostDelete", "newWrite", "untouched"];
      const stages = {};
      for (const name of names) stages[name] = await scene(plane, context);
      const all = Object.values(stages);
      const { lostWrites, sameVersion, lostDelete, newWrite, untouched } = stages;
      const keyIn = ({ namespace }, name) => `/registry/configmaps/${namespace}/${name}`;
      const agree = (stage) =>
        eventually(async () => {
          const server = byKey((await stage.direct.list()).items);
          const seen = [stage.lister.list(), stage.replay.state.values()].map(byKey);
          expect(seen).toEqual([server, server]);
        });
      for (const stage of all) await agree(stage);

      await plane.kill();
      const backup = await etcd.backUp();
      await plane.restart();
      const watches = {};
      for (const name of names) watches[name] = await watchFromNow(plane, stages[name], context);
      const proxies = [...all, ...Object.values(watches)].map(({ proxy }) => proxy);
      await etcd.advanceTo(backup + 200);
      await lostWrites.direct.delete("b");
      await lostWrites.make("d");
      await lostWrites.direct.patch("a", { data: { text: "lost" } });
      await lostDelete.direct.delete("a");
      const twin = await sameVersion.direct.patch("a", { data: { text: "first" } });
      const stored = await etcd.get(keyIn(sameVersion, "a"));
      // This one's version moves past the backup, while none of its objects changes.
      await newWrite.make("passing");
      await newWrite.direct.delete("passing");
      await eventually(() => expect(newWrite.replay.events).toContain("delete passing"));
      for (const stage of all) await agree(stage);
      const counts = () => names.map((name) => watches[name].events.length);
      await eventually(() => expect(counts()).toEqual([3, 1, 1, 2, 0]));

      for (const proxy of proxies)
        proxy.intercept = () => ({ status: 503, body: failure(503, "ServiceUnavailable") });
      await plane.kill();
      expect(await etcd.restore()).toBeLessThan(backup + 10);
      // Objects are stored as protobuf, in which text can be swapped for text of its length.
      const old = await etcd.get(keyIn(newWrite, "a"));
      await etcd.put(keyIn(newWrite, "a"), old.replaceAll("text", "next"));
      await etcd.advanceTo(Number(twin.metadata.resourceVersion) - 1);
      await etcd.put(keyIn(sameVersion, "a"), stored.replace("first", "other"));
      await etcd.advanceTo(backup + 300);
      await plane.restart();
      expect(await plane.connection.client(configMaps, sameVersion.namespace).get("a")).toEqual({
        ...twin,
        data: { text: "other" },
      });

      const before = all.map(({ informer }) => informer.health.relists);
      const checked = untouched.checks().length;
      for (const proxy of proxies) proxy.heal();
      for (const stage of all) await agree(stage);
      await eventually(() => expect(untouched.checks().length).toBeGreaterThanOrEqual(checked + 2));
      await untouched.make("later");
      await agree(untouched);
      const relists = all.map(({ informer }, index) => informer.health.relists - before[index]);
      expect(relists).toEqual([1, 1, 1, 1, 0]);
      expect(sameVersion.replay.events.slice(3)).toEqual(["update a", "update a"]);

      for (const name of ["lostWrites", "lostDelete"])
        expect(await watches[name].ended).toMatchObject({ code: 410, reason: "Expired" });
      await eventually(() => expect(watches.untouched.events).toEqual(["ADDED later"]));
    });
  },
);
