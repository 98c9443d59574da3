import { applyManifests } from "kubeloom/manifests";
import { pods } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { failing, job, object } from "./scene.js";

describeWithPlane(
  "applyManifests with the real controllers",
  { controllerManager: true },
  (plane) => {
    test("each workload is ready when its pods are, at first and after a change", async () => {
      const client = plane.connection.client(pods, "default");
      const workloads = (image) => {
        const running = (kind, rest) => {
          const labels = { app: kind };
          const template = { metadata: { labels }, spec: { containers: [{ name: "c", image }] } };
          const spec = { selector: { matchLabels: labels }, template, ...rest };
          return object("apps/v1", kind, kind.toLowerCase(), { spec });
        };
        const budget = {
          spec: { maxUnavailable: 1, selector: { matchLabels: { app: "StatefulSet" } } },
        };
        return [
          running("Deployment", { replicas: 2 }),
          running("StatefulSet", { replicas: 2 }),
          running("DaemonSet"),
          object("policy/v1", "PodDisruptionBudget", "budget", budget),
          job("migrate"),
        ];
      };
      const apply = (image, options) =>
        applyManifests(plane.connection, workloads(image), {
          fieldManager: "deploy",
          wait: true,
          ...options,
        });
      const late = await failing(apply("i:1", { timeoutMs: 300 }));
      expect(late.failures.map(({ object }) => object.kind)).toEqual(
        expect.arrayContaining(["Deployment", "StatefulSet", "Job"]),
      );

      // There is no kubelet, so this plays its part.
      const stop = new AbortController();
      const kubelet = (async () => {
        for await (const { type, object } of client.watch({ signal: stop.signal })) {
          if (type !== "ADDED") continue;
          const ready = {
            type: "Ready",
            status: "True",
            lastTransitionTime: "2020-01-01T00:00:00Z",
          };
          const isJob = object.spec.restartPolicy === "Never";
          const status = isJob ? { phase: "Succeeded" } : { phase: "Running", conditions: [ready] };
          await client.patchStatus(object.metadata.name, { status });
        }
      })();
      onTestFinished(() => (stop.abort(), kubelet));
      for (const image of ["i:1", "i:2"]) {
        await apply(image, { timeoutMs: 50_000 });
        const { items } = await client.list();
        const states = items.map(
          ({ spec, status }) => `${spec.containers[0].image} ${status.phase}`,
        );
        expect(states.sort()).toEqual(["i Succeeded", ...Array(4).fill(`${image} Running`)]);
      }
    });
  },
);
