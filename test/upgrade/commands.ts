import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { objectClient } from "../../generator/upgrade/cluster.js";
import { inParallel } from "../../runtime/util/parallel.js";
import { temporaryFolder } from "../scaffold/support.js";
import {
  array,
  crd,
  integer,
  kubeloom,
  object,
  preserve,
  rules,
  string,
  version,
} from "./support.js";

/** The tests of the commands that need a cluster. */
export function commandTests(plane) {
  const file = join(temporaryFolder(), "crd.json");
  const run = (...args) => kubeloom(...args, "--kubeconfig", plane.kubeconfigPath);
  function diff(definition) {
    writeFileSync(file, JSON.stringify(definition));
    return run("diff-crds", "--cluster", file);
  }
  const create = (definition, name, spec) =>
    objectClient(plane.connection, definition, "v1", "default").apply(
      { metadata: { name }, spec },
      { fieldManager: "test" },
    );

  test("diff-crds names the live objects that would suffer, on any page, and none of their data", async () => {
    const fields = {
      token: string,
      mode: string,
      old: string,
      keys: array(string),
      users: { type: "object", additionalProperties: string },
      extra: object({}, preserve),
      n: integer,
    };
    const vault = (spec, more) => crd([version("v1", spec, more)], {}, "Vault");
    const old = vault(object(fields));
    const head = `Comparing with the cluster at ${new URL(plane.url).host}\n${old.metadata.name}`;
    expect(await diff(old)).toEqual({ code: 0, output: `${head}: new` });
    await plane.apply(old);
    const specs = [
      ...Array.from({ length: 100 }, () => ({ token: "t" })),
      { token: "hunter2", mode: "hunter2" },
      { token: "t", old: "hunter2", extra: { hunter2: 1 } },
      { token: "t", keys: ["hunter2", "hunter2"], users: { hunter2: "hunter2" }, n: -1 },
      {},
    ];
    await inParallel([...specs.entries()], 8, ([i, spec]) => create(old, `v${1000 + i}`, spec));
    expect(await diff(old)).toEqual({ code: 0, output: `${head}: safe` });

    const { old: _, ...kept } = fields;
    const short = { rule: "size(self) < 3", messageExpression: "'too long: ' + self" };
    const tighter = {
      ...kept,
      token: { ...string, ...rules(short) },
      fresh: { ...integer, default: 1 },
      mode: { ...string, enum: ["a"] },
      keys: array(string, { "x-kubernetes-list-type": "set" }),
      users: { type: "object", additionalProperties: { ...string, pattern: "^a" } },
      extra: object({ level: { ...integer, default: 1 } }),
    };
    const scale = { specReplicasPath: ".spec.n", statusReplicasPath: ".status.n" };
    const { code, output } = await diff(
      vault(object(tighter, { required: ["token"] }), { subresources: { scale } }),
    );
    expect(code).toBe(1);
    expect(output).not.toContain("hunter2");
    expect(output.slice(output.indexOf("  live")).split("\n")).toEqual([
      "  live objects at v1: 4 of 104 would be invalid or change",
      "    default/v1100: spec.mode is not in the enum; spec.token is invalid",
      "    default/v1101: spec.extra[*] would be dropped; spec.old would be dropped; spec.extra.level would get a default",
      "    default/v1102: spec.users[*] is invalid; spec.keys[1] repeats an item; spec.n is invalid",
      "    default/v1103: spec.token is missing",
    ]);
  });

  test("diff-crds lets a version go only after migrate", async () => {
    const spec = object({ a: string });
    const v2 = version("v2", spec, { storage: true });
    const [first, second, last] = [
      [version("v1", spec)],
      [version("v1", spec, { served: false }), v2],
      [v2],
    ].map((versions) => crd(versions, {}, "Step"));
    await plane.apply(first);
    await create(first, "one", { a: "a" });
    await plane.apply(second);
    const early = await diff(last);
    expect(early.code).toBe(1);
    expect(early.output).toMatch(/objects are stored at it[^]*default\/one: its managedFields/);

    const { name } = first.metadata;
    expect(await run("migrate", name)).toEqual({
      code: 0,
      output: expect.stringMatching(
        `on ${new URL(plane.url).host}[^]*${name} is now stored only at v2 \\(1 rewritten\\)`,
      ),
    });
    expect(await diff(last)).toMatchObject({ code: 0, output: expect.stringContaining("0 of 1") });
    await expect(run("migrate", "steps")).rejects.toThrow("has no CRD steps");
  });
}
