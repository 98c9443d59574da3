import type { CrdVersion } from "../../../runtime/manifests/index.js";
import type { JsonSchema } from "../../../runtime/meta/schema.js";
import { stepsOf } from "../../../runtime/schema/json.js";
import { schemaOfField } from "../../../runtime/schema/structural.js";
import { REPLICAS } from "../object-faults.js";
import { validateValues } from "../../../runtime/schema/validate-values.js";
import { type Effect, type Finding, remedies } from "./finding.js";
import { compareSchemas, isOpen } from "./schemas.js";
import { describe, missing, show } from "./values.js";

/** What changes for the objects and the clients of one version. */
export function compareVersions(old: CrdVersion, next: CrdVersion): Finding[] {
  const [was, is] = [old.schema.openAPIV3Schema, next.schema.openAPIV3Schema];
  const findings = compareSchemas(was, is);
  const report = (effect: Effect, path: string, change: string, remedy: string): void =>
    void findings.push({ effect, path, change, remedy });

  const [before = {}, after = {}] = [old.subresources, next.subresources];
  if (before.status && !after.status)
    report("clients", "status", "the status subresource is removed", "keep it");
  if (!before.status && after.status) {
    const change = "the status subresource is added, so other writes no longer set the status";
    // Where there was no status, nobody can have written one.
    if (schemaAt(was, "status")) report("altered", "status", change, remedies.newVersion);
  }
  if (before.scale && after.scale) {
    for (const key of ["specReplicasPath", "statusReplicasPath", "labelSelectorPath"] as const) {
      const [from, to] = [before.scale[key], after.scale[key]];
      if (from !== undefined && from !== to)
        report("clients", "", describe(`the scale's ${key}`, from, to), remedies.newVersion);
    }
  } else if (before.scale) {
    const change = "the scale subresource is removed, which `kubectl scale` and autoscalers use";
    report("clients", "", change, "keep it");
  }
  for (const path of after.scale
    ? [after.scale.specReplicasPath, after.scale.statusReplicasPath]
    : []) {
    const field = schemaAt(was, path);
    const fits = field
      ? before.scale || holdsOnlyReplicas(field)
      : validateValues(schemaAt(is, path)?.default ?? 0, REPLICAS, undefined).length === 0;
    if (fits) continue;
    const change = "the scale subresource refuses all but a whole number from 0 to 2^31-1";
    report("refused", path.slice(1), change, "check with --cluster that no object holds another");
  }
  const selector = after.scale?.labelSelectorPath;
  if (selector && selector !== before.scale?.labelSelectorPath) {
    const { type, nullable } = schemaAt(was, selector) ?? {
      type: typeof (schemaAt(is, selector)?.default ?? ""),
    };
    if (type !== "string" || nullable)
      report("refused", selector.slice(1), "the scale's selector must be a string", "use another");
  }

  for (const { jsonPath } of missing(old.selectableFields, next.selectableFields))
    report(
      "clients",
      jsonPath.slice(1),
      "field selectors can no longer use it",
      "keep it selectable",
    );
  for (const { name, jsonPath } of old.additionalPrinterColumns ?? []) {
    const namesakes = next.additionalPrinterColumns?.filter((each) => each.name === name) ?? [];
    if (namesakes.some((each) => each.jsonPath === jsonPath)) continue;
    const change = `the column ${show(name)} ${namesakes[0] ? "shows another field" : "is removed"}`;
    report("warning", "", change, "check the scripts that read `kubectl get`");
  }
  return findings.map((finding) => ({ ...finding, versions: [old.name, next.name] }));
}

/** The schema at a path, which is empty if anything may be there. Nothing if no object has the field. */
function schemaAt(root: JsonSchema, path: string): JsonSchema | undefined {
  let schema = root;
  for (const step of stepsOf(path)) {
    const field = schemaOfField(schema, step);
    if (!field) return schema.type !== "object" || isOpen(schema) ? {} : undefined;
    schema = field;
  }
  return schema;
}

function holdsOnlyReplicas(schema: JsonSchema): boolean {
  const { type, nullable, format, minimum = -1, maximum = Infinity } = schema;
  const isSmall = format === "int32" || maximum <= REPLICAS.maximum;
  return type === REPLICAS.type && !nullable && minimum >= REPLICAS.minimum && isSmall;
}
