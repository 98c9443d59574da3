import { expect, onTestFinished, test } from "vitest";
import {
  apply,
  client,
  crd,
  failing,
  group,
  job,
  map,
  namesOf,
  pruned,
  sync,
  watched,
  widget,
} from "./scene.js";

export function waiting() {
  /** Sets an object's status as soon as the run watches it. */
  function reporting(kind, name, status) {
    let patched;
    onTestFinished(() => patched);
    return watched(({ verb, path }) => {
      if (verb === "watch" && path.includes(`%3D${name}`))
        patched ??= client(kind).then((each) => each.patchStatus(name, { status }));
    });
  }

  test("resolves with the ready object, also where its controller has yet to write any status", async () => {
    const status = { conditions: [{ type: "Ready", status: "True" }] };
    const connection = reporting(`widgets.${group}`, "w", status);
    await apply([crd(group)]);
    const [change] = await apply([widget({})], { wait: true }, connection);
    expect(change).toMatchObject({ action: "created", object: { status } });
  });

  test("takes an object whose controller writes no status for ready", async () => {
    await apply([crd(group)]);
    const [change] = await apply([widget({})], { wait: true, timeoutMs: 100 });
    expect(change.object).not.toHaveProperty("status");
  });

  test("a client refuses to wait for a time that is no number", async () => {
    const waiting = (await client("configmaps")).waitForReady("a", { timeoutMs: NaN });
    await expect(waiting).rejects.toThrow("timeoutMs must be a number");
  });

  test("says what is late, and prunes nothing", async () => {
    await sync([map("old")]);
    const error = await failing(sync([job("a"), job("b")], { wait: true, timeoutMs: 100 }));
    expect(error.message).toContain(
      "a was not ready within 100 ms: Waiting for the Job to complete",
    );
    expect(error.failures).toHaveLength(2);
    expect(await namesOf("configmaps")).toEqual(["old"]);
    const wait = ({ kind }) => kind !== "Job";
    expect(pruned(await sync([job("a"), job("b")], { wait }))).toEqual(["pruned old"]);
  });

  test("gives up as soon as one object has failed", async () => {
    await apply([crd(group)]);
    const status = { conditions: [{ type: "Stalled", status: "True", message: "no disk" }] };
    const connection = reporting(`widgets.${group}`, "w", status);
    const { failures } = await failing(
      apply([job("slow"), widget({})], { wait: true }, connection),
    );
    expect(failures).toMatchObject([
      { message: "object 2: w will not be ready: Stalled: no disk" },
    ]);
  });
}
