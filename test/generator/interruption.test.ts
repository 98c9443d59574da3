import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { command, crd, interruptedBy, object, workspace } from "./support.js";

const kubeloom = command();
const [apple, pear] = [crd("Apple"), crd("Pear", {}, { group: "fruit.example.org" })];
const changedApple = crd("Apple", object({ size: { type: "integer" } }));

/** Generates `apple`, then starts on a change, and signals itself once it has staged every file. */
async function interrupted(signal, ...flags) {
  const space = workspace();
  await space.generate(apple);
  space.write("crds.json", [changedApple, pear]);
  const args = ["generate", "--crds", "crds.json", "--out", "out", ...flags];
  const { child, done } = kubeloom(args, space.path, "", interruptedBy(signal));
  await done;
  return { space, ending: child.signalCode ?? child.exitCode };
}

test.for([
  ["SIGINT", [], "SIGINT"],
  ["SIGTERM", [], "SIGTERM"],
  ["SIGHUP", [], "SIGHUP"],
  ["SIGINT", ["--watch"], 0],
])("%s %j ends a run only when its output is whole", async ([signal, flags, expected]) => {
  const { space, ending } = await interrupted(signal, ...flags);
  expect(ending).toBe(expected);
  await space.run({ crds: "crds.json", out: "clean" });
  expect(space.files()).toEqual(space.files("clean"));
});

test("the next run removes what a killed one left, also where it generates nothing now", async () => {
  const { space, ending } = await interrupted("SIGKILL");
  expect(ending).toBe("SIGKILL");
  const left = Object.keys(space.files()).filter((file) => file.endsWith(".tmp"));
  expect(left).toHaveLength(7);
  expect((await space.generate(apple, { check: true })).removed).toHaveLength(7);
  await space.generate(apple);
  await space.generate(apple, { out: "clean" });
  expect(space.files()).toEqual(space.files("clean"));
  expect(readdirSync(join(space.path, "out"))).not.toContain("fruit.example.org");
});

test("a file of the user's stays, and so does one that a running process has staged", async () => {
  const space = workspace();
  const generate = (crds) => space.generate(crds, { types: "api", crdsOut: "out" });
  space.write("api/v1.ts", "/** @group plum.io */\nexport interface Plum { spec: { a: string } }");
  await generate(apple);
  const { pid: ended } = spawnSync(process.execPath, ["--version"]);
  const kept = {
    [`notes.ts.${ended}.tmp`]: "// Mine.\n",
    [`index.ts.${process.ppid}.tmp`]: space.read("out/index.ts"),
  };
  const abandoned = {
    [`fake.ts.${ended}.tmp`]: "",
    [`plum.io_plums.yaml.${ended}.tmp`]: space.read("out/plum.io_plums.yaml"),
    [`index.ts.${process.pid}.tmp`]: space.read("out/index.ts"),
    [`example.com/v1/index.ts.${process.pid}.tmp`]: space.read("out/example.com/v1/index.ts"),
  };
  for (const [file, text] of Object.entries({ ...kept, ...abandoned }))
    space.write(`out/${file}`, text);
  await generate([apple, pear]);
  const temporary = Object.entries(space.files()).filter(([file]) => file.endsWith(".tmp"));
  expect(Object.fromEntries(temporary)).toEqual(kept);
});
