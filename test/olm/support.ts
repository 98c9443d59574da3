import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { renderFolder } from "../../generator/scaffold/templates.js";

const object = (properties) => ({ type: "object", properties });

/** The schema of a list of conditions. */
export const conditions = {
  type: "array",
  items: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
};

/** A CRD in `group`, by default with a `spec.message` and conditions. */
export function crdOf(group, kind, { scope = "Namespaced", versions = ["v1"], ...parts } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = object({
    spec: object({ message: { type: "string", description: "Any text." } }),
    status: object({ conditions }),
    ...parts,
  });
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === versions.at(-1),
        schema: { openAPIV3Schema },
        subresources: { status: {} },
      })),
    },
  };
}

/** A sample of a kind at v1. */
export const sampleOf = (group, kind, fields = { spec: { message: "hello" } }) => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { name: "sample" },
  ...fields,
});

/** Writes files, given as text or as a list of documents. */
export function writeFiles(root, files) {
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    const documents = Array.isArray(content) && content.map((each) => JSON.stringify(each));
    writeFileSync(join(root, file), documents ? documents.join("\n---\n") : content);
  }
}

/**
 * Writes the scaffold's project around some CRDs, with no generated code, which takes seconds.
 * `setup` and `register` are functions' bodies, in which `kind("Order")` is a resource.
 */
export function writeProject(root, { name, group, crds, samples, setup, register = "", files }) {
  const head = `
    import { condition } from "kubeloom/controller";
    const core = (kind, plural) => ({ group: "", version: "v1", kind, plural, scope: "Namespaced" });
    const [configMaps, secrets] = [core("ConfigMap", "configmaps"), core("Secret", "secrets")];
    const kind = (kind, more) => ({
      group: "${group}", version: "v1", kind, plural: kind.toLowerCase() + "s",
      scope: "Namespaced", subresources: ["status"], ...more,
    });
    const ready = (object, context, more) => context.applyStatus({
      conditions: [condition(object, { type: "Ready", status: true, reason: "Done", ...more })],
    });`;
  writeFiles(root, {
    ...Object.fromEntries(renderFolder("project", { "my-operator": name })),
    "config/crds/all.yaml": crds,
    ...(samples.length > 0 && { "config/samples/all.yaml": samples }),
    "src/controllers/index.ts": `${head}\nexport function setup(manager) { ${setup} }`,
    "src/webhooks/index.ts": `${head}\nexport function register(webhooks) { ${register} }`,
    ...files,
  });
  return root;
}
