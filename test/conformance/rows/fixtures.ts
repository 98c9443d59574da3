// Each object in fixtures/kinds/AREA.yaml is created, so that its defaults are compared, and gets
// the changes that AREA.txt lists under its kind and name, each of which must be refused:
//   create|update POINTER JSON|- => FIELD:REASON ...
import { readdirSync, readFileSync } from "node:fs";
import { expect } from "vitest";
import { jsonPatch } from "../../../runtime/apiserver/patch/json-patch.js";
import { parseManifests } from "../../../runtime/manifests/index.js";
import { apiVersionOf } from "../../../runtime/meta/resource.js";
import { schemas } from "../servers.js";
import { fails, ownWords, row, succeeds } from "./row.js";

const folder = new URL("../fixtures/kinds/", import.meta.url);
const read = (name) => readFileSync(new URL(name, folder), "utf8");
const resources = schemas[0].resources.map(({ resource }) => resource);

/** In a value, `"a*64"` stands for so many letters. */
function caseOf(line) {
  const [, step, path, json, causes] = /^ {2}(create|update) (\S+) (.+) => (.+)$/.exec(line);
  const text = json.replace(/a\*(\d+)/g, (_, count) => "a".repeat(count));
  // Unlike a replace, an add would make a list longer.
  const op = json === "-" ? "remove" : /\/\d+$/.test(path) ? "replace" : "add";
  const patch = [{ op, path, value: json === "-" ? undefined : JSON.parse(text) }];
  return { line, step, patch, causes: causes.split(" ") };
}

async function isRefused(request, { line, causes }) {
  const { details } = await fails(request, 422, "Invalid");
  const found = details.causes.map((each) => `${each.field}:${each.reason.slice(10)}`);
  expect(new Set(found), line).toEqual(new Set(causes));
}

function rowOf(fixture, cases) {
  const { apiVersion, kind, metadata } = fixture;
  const { group, version, plural } = resources.find(
    (each) => each.kind === kind && apiVersionOf(each) === apiVersion,
  );
  const script = async ({ client, send, namespace, transcript }) => {
    const objects = client(`${plural}.${group}/${version}`);
    const object = JSON.parse(
      JSON.stringify(fixture).replace(/(?<="namespace":")default/g, namespace),
    );
    const dry = { name: metadata.name, dryRun: "All" };
    for (const each of cases.filter(({ step }) => step === "create")) {
      const body = jsonPatch(structuredClone(object), each.patch);
      await isRefused(send("POST", objects.path, body, { dryRun: "All" }), each);
    }
    const created = await succeeds(objects.create(object));
    for (const each of cases.filter(({ step }) => step === "update"))
      await isRefused(objects.json(each.patch, dry), each);
    await succeeds(objects.delete(undefined, { name: metadata.name }));
    // Only the object is compared, as the fake does not warn of deprecated fields.
    transcript.splice(0, Infinity, created);
  };
  return row(
    `${kind} ${metadata.name} gets its defaults, and ${cases.length} refusals`,
    script,
    ownWords,
  );
}

export default readdirSync(folder)
  .filter((name) => name.endsWith(".yaml"))
  .flatMap((name) => {
    const blocks = read(name.replace(/yaml$/, "txt")).trim().split("\n\n");
    const lines = new Map(
      blocks.map((block) => block.split("\n")).map(([id, ...rest]) => [id, rest]),
    );
    const rows = parseManifests(read(name), name).map(({ object }) => {
      const id = `${object.kind} ${object.metadata.name}`;
      const cases = (lines.get(id) ?? []).map(caseOf);
      lines.delete(id);
      return rowOf(object, cases);
    });
    if (lines.size > 0) throw new Error(`${name} has no ${[...lines.keys()].join(", ")}`);
    return rows;
  });
