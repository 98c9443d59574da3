import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { migrateCommand } from "../../generator/cli/upgrade.js";
import { temporaryFolder } from "../scaffold/support.js";
import { crd, kubeloom, object, string, version } from "./support.js";

const root = temporaryFolder();
const [a, ab] = [object({ a: string }), object({ a: string, b: string })];
const thing = (spec) => crd([version("v1", spec)]);
const { name } = thing(a).metadata;
const diff = (...args) => kubeloom("diff-crds", ...args);

function folderOf(files, folder = fs.mkdtempSync(join(root, "case "))) {
  for (const [file, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, file)), { recursive: true });
    fs.writeFileSync(join(folder, file), JSON.stringify(content));
  }
  return folder;
}

test("pairs CRDs by name, whatever their files, and gives each change a path and a remedy", async () => {
  const other = (kind) => crd([version("v1", a)], {}, kind);
  const old = folderOf({
    "all.json": {
      apiVersion: "v1",
      kind: "List",
      items: [thing(ab), other("Gone"), other("Same")],
    },
  });
  const next = folderOf({
    "deep/a.yaml": thing(a),
    "b.yml": other("Same"),
    "c.yaml": other("New"),
    "d.yaml": { kind: "Secret" },
  });
  expect(await diff(old, next)).toEqual({
    code: 1,
    output: `gones.upgrade.example.com: BREAKING
  breaking  the CRD is removed, and deleting it deletes its objects
            Remedy: keep it; if its group or plural changed, copy the objects to the new kind first.
news.upgrade.example.com: new
sames.upgrade.example.com: safe
things.upgrade.example.com: BREAKING
  breaking  v1 spec.b: the field is removed
            Remedy: keep it and deprecate it; drop it in a new version.`,
  });
});

test("takes the conversion from a Kustomize patch, and fails on a warning only with --strict", async () => {
  const old = folderOf({ "a.yaml": thing(ab) });
  const next = folderOf({ "a.yaml": crd([version("v1", ab), version("v2", a)]) });
  expect((await diff(old, next)).code).toBe(1);
  const conversion = {
    strategy: "Webhook",
    webhook: { clientConfig: { url: "https://example.com" } },
  };
  folderOf({ "patch.yaml": { ...thing(a), spec: { conversion } } }, next);
  expect([(await diff(old, next)).code, (await diff("--strict", old, next)).code]).toEqual([0, 1]);
  for (const [patches, code] of [
    [[{ path: "other-patch.yaml" }], 1],
    [[{ path: "./patch.yaml" }], 0],
  ]) {
    folderOf({ "kustomization.yaml": { resources: ["a.yaml"], patches } }, next);
    expect((await diff(old, next)).code).toBe(code);
  }
  folderOf({ "patch.yaml": { ...thing(a), spec: { conversion, scope: "Cluster" } } }, next);
  await expect(diff(old, next)).rejects.toThrow("more than the conversion");
});

test("refuses what it cannot compare", async () => {
  const good = folderOf({ "a.yaml": thing(a) });
  await expect(diff(good)).rejects.toThrow("give OLD and NEW");
  await expect(diff("--last-tag", good, good)).rejects.toThrow("give OLD and NEW");
  await expect(diff("--context", "a", good, good)).rejects.toThrow("only go with --cluster");
  await expect(diff(folderOf({}), good)).rejects.toThrow("no CRD found");
  await expect(diff(join(good, "typo"), good)).rejects.toThrow("no such file");
  const lookahead = folderOf({ "a.yaml": thing(object({ a: { ...string, pattern: "(?!a)" } })) });
  await expect(diff(good, lookahead)).rejects.toThrow(/a.yaml.*not RE2.*\(\?!/);
  const twice = folderOf({ "a.yaml": thing(a), "b.yaml": thing(ab) });
  await expect(diff(good, twice)).rejects.toThrow("defined differently");
});

test("compares with the last git tag, also in a folder of a larger repository", async () => {
  const top = folderOf({
    "my operator/config/crds/é.yaml": thing(ab),
    "elsewhere.yaml": thing(object()),
  });
  const config = join(top, "my operator/config");
  const settings = [
    "user.name=test",
    "user.email=test@example.com",
    "commit.gpgSign=false",
    "tag.gpgSign=false",
  ];
  const git = (...args) =>
    execFileSync("git", [...settings.flatMap((each) => ["-c", each]), ...args], {
      cwd: top,
      stdio: "pipe",
    });
  const commit = () => (git("add", "."), git("commit", "--allow-empty", "-m", "step"));
  git("init");
  expect(await diff("--last-tag", config)).toMatchObject({
    code: 0,
    output: expect.stringContaining("no earlier git tag"),
  });
  commit();
  git("tag", "v1.0.0");
  expect((await diff("--last-tag", config)).output).toContain("no earlier git tag");
  folderOf({ "crds/é.yaml": thing(a) }, config);
  expect((await diff("--last-tag", config)).code).toBe(1);
  commit();
  // A release is not compared with itself.
  git("tag", "v1.1.0");
  git("tag", "--annotate", "--message=same", "latest");
  for (const source of [config, join(config, "crds/é.yaml")]) {
    const { code, output } = await diff("--last-tag", source);
    expect([code, output]).toEqual([
      1,
      expect.stringMatching(/with v1.0.0[^]*spec.b: the field is removed/),
    ]);
  }
  expect(await diff("--revision", "HEAD", config)).toEqual({
    code: 0,
    output: `Comparing with HEAD\n${name}: safe`,
  });
  await expect(diff("--revision", "--help", config)).rejects.toThrow("git ls-tree failed");
  const moved = folderOf({ "a.yaml": thing(a) }, join(top, "deploy"));
  await expect(diff("--revision", "v1.0.0", moved)).rejects.toThrow("git has no manifests");

  git("clone", "--depth=1", `file://${top}`, "shallow");
  await expect(diff("--last-tag", join(top, "shallow/my operator/config"))).rejects.toThrow(
    "--unshallow",
  );
});

test.for(["--context", "--kubeconfig"])(
  "an empty %s does not stand for the current cluster",
  (flag) => {
    const command = migrateCommand()
      .exitOverride()
      .configureOutput({ writeErr() {} });
    expect(() => command.parseOptions([flag, ""])).toThrow("It is empty");
  },
);
