import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { InputError, loadManifests } from "kubeloom/manifests";
import { expect, onTestFinished, test } from "vitest";

const map = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);

function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-load-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

test("reads folders, globs, URLs and text in order, and passes over files that are something else", async () => {
  const folder = folderOf({
    "b.yml": Buffer.from(`\ufeff${map("b")}---\n---\n${map("c")}`, "utf16le"),
    "a/list.json": '{"apiVersion":"v1","kind":"SecretList","items":[{"metadata":{"name":"a"}}]}',
    "values.yaml": "replicas: 3",
    "tsconfig.json": "{ // a comment\n}",
    "values-dev.yaml": "# nothing yet",
    "compose.yaml": "services: { db: {} }",
    "README.md": map("no"),
  });
  expect(namesOf(await loadManifests(folder))).toEqual(["a", "b", "c"]);
  const inputs = [{ text: map("t") }, join(folder, "*.yml"), pathToFileURL(join(folder, "a"))];
  expect(namesOf(await loadManifests(...inputs))).toEqual(["t", "b", "c", "a"]);
});

test("reads scalars as kubectl does", async () => {
  const text = `${map("a")}spec: { mode: 0644, flag: yes, day: 2026-01-02, text: "0644" }`;
  const [{ spec }] = await loadManifests({ text });
  expect(spec).toEqual({ mode: 420, flag: true, day: "2026-01-02", text: "0644" });
});

test.for([
  [`${map("b")}---\ndata: {}\n`, "x.yaml:6: needs both apiVersion and kind"],
  [map("b").replace("kind", "Kind"), "x.yaml:1: needs both apiVersion and kind"],
  ["apiVersion: v1\nkind: ConfigMap\n", "x.yaml:1: needs metadata.name"],
  ["apiVersion: v1\nkind: list\nitems: []", 'has items, but its kind "list" does not end in List'],
  [`${map("b")}  labels: [app]`, "x.yaml:1: metadata.labels must be a map"],
  [map("1234"), "x.yaml:1: metadata.name must be text; put it in quotes"],
  [Buffer.from(`\ufeff${map("[b")}`, "utf16le"), /x.yaml:\d: not valid YAML/],
  [map("{{ .Values.name }}"), "x.yaml:4: this is an unrendered Helm template"],
  ["kind: Kustomization\nresources: [a.yaml]", "render it with `kubectl kustomize`"],
])("refuses a folder in which an object could go missing: %#", async ([content, message]) => {
  const loading = loadManifests(folderOf({ "a.yaml": map("a"), "x.yaml": content }));
  await expect(loading).rejects.toThrow(message);
  await expect(loading).rejects.toBeInstanceOf(InputError);
});

test.for([
  "",
  "\ufeff\r\n",
  "# Generated. Do not edit.\n---\n",
  "null",
  "{}",
  "apiVersion: v1\nkind: List\nitems: []",
  "Error: chart not found",
  "404: Not Found",
  '{"errors":[{"code":"DENIED"}]}',
])("refuses a file that a failed command left as %j, among others", async (content) => {
  const folder = folderOf({ "a.yaml": map("a"), "x.yaml": content });
  for (const input of [folder, join(folder, "*.yaml")])
    await expect(loadManifests(input)).rejects.toThrow("x.yaml: holds no Kubernetes object. If");
});

test.for([
  map("b").replace(/^(?=.)/gm, "# "),
  Buffer.from(`\ufeff${map("b").replace(/^(?=.)/gm, "#")}`, "utf16le"),
  "---\n# Source: app/templates/off.yaml\n# Copyright\n",
  "---\n# Source: app/templates/all.yaml\napiVersion: v1\nkind: List\nitems: []\n",
])("passes over a file whose objects are switched off: %#", async (content) => {
  const folder = folderOf({ "a.yaml": map("a"), "x.yaml": content });
  expect(namesOf(await loadManifests(folder))).toEqual(["a"]);
});

test("refuses a kustomization that has no kind", async () => {
  const folder = folderOf({ "a.yaml": map("a"), "kustomization.yaml": "resources: [a.yaml]" });
  await expect(loadManifests(folder)).rejects.toThrow("kustomization.yaml: is a kustomization");
});

test("refuses an input with nothing in it", async () => {
  await expect(loadManifests(folderOf({ "a.yaml": "" }))).rejects.toThrow("holds no Kubernetes");
  await expect(loadManifests({ text: "", name: "helm" })).rejects.toThrow("helm: holds no");
  await expect(loadManifests("no/such")).rejects.toThrow("no/such: no such file or folder");
  for (const input of ["", undefined])
    await expect(loadManifests(input)).rejects.toThrow(TypeError);
});

test.for(["*hunter2", "!hunter2!x y", "!hunter2^ y", "!!int hunter2", "!<hunter2> y"])(
  "an error does not repeat the unquoted password %s",
  async (password) => {
    const text = `${map("a")}stringData:\n  password: ${password}\n`;
    const error = await loadManifests({ text }).catch((each) => each);
    expect(error.message).toMatch(/^text:6: .* in quotes$/);
    expect(inspect(error)).not.toContain("hunter2");
  },
);
