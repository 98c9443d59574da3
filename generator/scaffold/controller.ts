import { join } from "node:path";
import { stringifyJson } from "../../runtime/meta/encode.js";
import type { JsonSchema } from "../../runtime/meta/schema.js";
import { dumpYaml } from "../exact-values.js";
import type { ApiResource } from "../model.js";
import { createFor, register } from "./kind-files.js";
import { layout } from "./layout.js";
import type { Project } from "./project.js";
import { sampleOf } from "./sample.js";

const SAMPLE = '{ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "sample" } }';
const CONDITION = "type status reason message lastTransitionTime observedGeneration".split(" ");
const STATUSES = ["True", "False", "Unknown"];

/** Whether a kind's status takes the standard `Ready` condition, with nothing else beside it. */
function takesConditions({ properties }: JsonSchema): boolean {
  const status = properties?.status;
  const { properties: fields = {}, required = [] } = status?.properties?.conditions?.items ?? {};
  const isStandard = (name: string): boolean => {
    const { type, enum: values, minLength, nullable } = fields[name] ?? {};
    if (nullable || type !== (name === "observedGeneration" ? "integer" : "string")) return false;
    if (name === "status") return STATUSES.every((value) => values?.includes(value) ?? true);
    return !values && !(name === "message" && minLength);
  };
  return (
    CONDITION.every(isStandard) &&
    ["type", "status"].every((name) => required.includes(name)) &&
    required.every((name) => CONDITION.includes(name)) &&
    (status?.required ?? []).every((name) => name === "conditions")
  );
}

/** Writes a kind's controller, its test and a sample. `isNew` says that the kind is the template's. */
export async function createController(
  project: Project,
  resource: ApiResource,
  { stem, isNew }: { stem: string; isNew: boolean },
): Promise<void> {
  const reportsReady = takesConditions(resource.schema);
  // A cluster-scoped object has no namespace to put a child in.
  const owns = isNew && resource.scope === "Namespaced";
  const template = `controllers/${owns ? "owner" : reportsReady ? "condition" : "event"}`;
  const sample = sampleOf(resource);
  const object = isNew ? { ...sample.object, spec: { message: "Hello" } } : sample.object;
  const file = `${layout.controllers}/${stem}`;

  await createFor(project, resource, `${file}.ts`, `${template}.ts`, { "my-kind": stem });
  await createFor(project, resource, `${file}.test.ts`, `${template}.test.ts`, {
    "my-kind": stem,
    "../generated/fake.js": project.specifier(`${file}.ts`, join(project.config.out, "fake.ts")),
    [SAMPLE]: stringifyJson(object),
    ...(!sample.isValid && {
      "test(": "// Make the object valid, then remove `.skip`.\ntest.skip(",
    }),
  });
  if (!sample.isValid)
    project.notes.push(`${file}.test.ts is skipped until you make its ${resource.kind} valid`);
  register(project, "controllers", stem);

  // The integration test expects each sample to become Ready, and passes over drafts.
  const isSure = reportsReady && sample.isValid && !sample.hasRules;
  const path = `${layout.samples}/${isSure ? "" : "drafts/"}${stem}.yaml`;
  await project.create(path, dumpYaml(object));
  if (!isSure) {
    const when = reportsReady ? "the server accepts it" : "the controller makes it Ready";
    project.notes.push(`once ${when}, move ${path} up one folder to have it tested`);
  }
}
