import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test, vi } from "vitest";
import { watch } from "../../generator/cli/watch.js";
import { watchedIn } from "../../generator/dev/loop.js";
import { headerOf } from "../../generator/output/previous.js";
import { temporaryFolder } from "../scaffold/support.js";
import { eventually } from "./support.js";

const folder = temporaryFolder();

function write(file: string, text = String(performance.now())): void {
  mkdirSync(dirname(join(folder, file)), { recursive: true });
  writeFileSync(join(folder, file), text);
}

test("only a save of the project's own files starts a round", async () => {
  const generated = headerOf("a.yaml");
  ["apis/a.ts", "src/a.ts", "src/generated/a.ts", "helm-charts/web/a.conf"].forEach((file) =>
    write(file),
  );
  write("config/crds/a_gone.yaml", generated);
  const configs = [
    { types: "apis", crds: "config/crds", crdsOut: "config/crds", out: "src/generated" },
  ];
  const rounds = [];
  const once = vi.spyOn(process, "once").mockReturnValue(process);
  const watching = watch(
    undefined,
    async () => ({ configs, cwd: folder }),
    async (_, round) => void rounds.push(round),
    { also: watchedIn(folder) },
  );
  const [, stop] = await eventually(() => (expect(rounds).toHaveLength(1), once.mock.calls[0]));
  once.mockRestore();

  const noise = [
    ".a.ts.swp",
    "a.ts~",
    "#a.ts#",
    ".#a.ts",
    "4913",
    "a.ts___jb_tmp___",
    "a.ts.tmp.12.34",
    "sedAb12Cd",
  ];
  for (const place of ["apis", "src", "helm-charts/web"])
    for (const name of noise) write(`${place}/${name}`);
  ["src/generated/a.ts", "src/a.test.ts", "src/out.log", "README.md"].forEach((file) =>
    write(file),
  );
  for (const name of ["a_new.yaml", "kustomization.yaml"]) write(`config/crds/${name}`, generated);
  rmSync(join(folder, "config/crds/a_gone.yaml"));

  for (const [file, hasNewSources] of [
    ["src/a.ts", false],
    ["apis/v2/b.ts", true],
    ["config/crds/mine.yaml", true],
    ["helm-charts/web/a.conf", false],
    ["tsconfig.json", false],
    ["config/manager/role.yaml", false],
  ] as const) {
    const previous = rounds.at(-1);
    write(file);
    await eventually(() => expect(rounds.at(-1).paths).toContain(join(folder, file)));
    expect(rounds.at(-1).hasNewSources).toBe(hasNewSources);
    expect(previous.superseded.aborted).toBe(true);
  }
  stop();
  await watching;
  const paths = new Set(rounds.flatMap(({ paths }) => paths.map((path) => relative(folder, path))));
  expect(paths.size, [...paths].join()).toBe(6);
});
