import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "kubeloom";
import { LeaderElector, LeadershipLostError } from "kubeloom/controller";
import { leases } from "kubeloom/kubernetes/coordination.k8s.io/v1";
import { describe, expect, onTestFinished, test } from "vitest";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { describeUnless, describeWithPlane, noControlPlane } from "../support/control-plane.js";
import { gadgetKind } from "../support/gadgets.js";
import { recordingLogger } from "../support/recorders.js";
import { guarantees } from "./guarantees.js";
import { scalingOut } from "./scaling/planes.js";
import { delay, eventually, gate, manage } from "./support.js";

const noScheduler =
  noControlPlane ??
  ((await findBinaries()).scheduler ? undefined : "kube-scheduler is not installed.");

const { resource, crd } = gadgetKind();
delete crd.spec.versions[0].subresources;
const gadgets = { ...resource, subresources: [] };

describeWithPlane("on a real apiserver", { crds: ["apis/mapping", crd] }, (plane) => {
  guarantees((options) => connect({ kubeconfig: plane.kubeconfigPath, ...options }), {
    lagMs: 2000,
    real: true,
  });

  test("status that is no subresource is applied, and does not loop either", async () => {
    const { manager, start } = manage(plane.connection);
    const client = plane.connection.client(gadgets, "default");
    const calls = [];
    manager
      .controller(gadgets)
      .reconcile(({ metadata }, { applyStatus }) =>
        applyStatus({ call: calls.push(metadata.name) }),
      );
    void start();
    for (const name of "abc") {
      await client.create({ metadata: { name }, spec: { kept: true } });
      expect((await client.waitFor(name, ({ status }) => status)).spec).toEqual({ kept: true });
    }
    expect(calls).toEqual(["a", "b", "c"]);
  });

  describe("scaling out", () => scalingOut(plane));

  describeUnless(noScheduler, "a Lease that is shared with kube-scheduler", () => {
    const name = "kube-scheduler";
    const timings = { leaseDurationMs: 4000, renewDeadlineMs: 2500, retryPeriodMs: 300 };
    const read = async () =>
      (await plane.connection.client(leases, "kube-system").find(name))?.spec;

    function startScheduler() {
      const flags = [
        `--kubeconfig=${plane.kubeconfigPath}`,
        "--secure-port=0",
        "--leader-elect-lease-duration=4s",
        "--leader-elect-renew-deadline=3s",
        "--leader-elect-retry-period=300ms",
      ];
      const child = spawn(plane.binaries.scheduler, flags, { stdio: ["ignore", "ignore", "pipe"] });
      onTestFinished(() => void child.kill("SIGKILL"));
      let log = "";
      child.stderr.on("data", (chunk) => (log += chunk));
      return {
        child,
        logged: (text) => eventually(() => expect(log.toLowerCase()).toContain(text)),
      };
    }

    function campaign(identity, connection = plane.connection) {
      const elector = new LeaderElector(connection, {
        name,
        namespace: "kube-system",
        identity,
        ...timings,
      });
      const stopping = new AbortController();
      const elected = gate();
      const running = elector.run(stopping.signal, async (signal) => {
        elected.open(performance.now());
        await once(signal, "abort");
      });
      const stop = () => (stopping.abort(), running);
      onTestFinished(() => stop().catch(() => {}));
      return { elector, elected, running, stop };
    }

    test("passes both ways, by release and by expiry, and never while it is renewed", async () => {
      const first = campaign("first");
      await first.elected;
      let scheduler = startScheduler();
      await scheduler.logged("attempting to acquire leader lease");
      await delay(timings.leaseDurationMs + 1000);
      expect(await read()).toMatchObject({ holderIdentity: "first", leaseTransitions: 0 });

      await first.stop();
      await scheduler.logged("successfully acquired lease");
      const { holderIdentity } = await read();
      let cut = false;
      const severable = (
        await connect({ kubeconfig: plane.kubeconfigPath, logger: recordingLogger() })
      ).with({
        middleware: [(request, next) => (cut ? Promise.reject(new Error("cut")) : next(request))],
      });
      onTestFinished(() => severable.close());
      const second = campaign("second", severable);
      await delay(timings.leaseDurationMs + 1000);
      expect(await read()).toMatchObject({ holderIdentity, leaseTransitions: 1 });
      expect(second.elector.isLeader).toBe(false);

      scheduler.child.kill("SIGKILL");
      await second.elected;
      const taken = await read();
      expect(taken).toMatchObject({ holderIdentity: "second", leaseTransitions: 2 });

      scheduler = startScheduler();
      await scheduler.logged("attempting to acquire leader lease");
      cut = true;
      await expect(second.running).rejects.toThrow(LeadershipLostError);
      const lostAt = Date.now();
      await scheduler.logged("successfully acquired lease");
      const last = await read();
      expect(last.leaseTransitions).toBe(3);
      expect(Date.parse(last.acquireTime)).toBeGreaterThan(lostAt);
    });
  });
});
