import { dumpYaml } from "../../exact-values.js";

/** Some objects as one YAML file. From `flowLevel` down, values stand on one line. */
export function yamlOf(objects: readonly object[], flowLevel = -1): string {
  return objects.map((each) => dumpYaml(each, { flowLevel, quoteStyle: "double" })).join("---\n");
}
