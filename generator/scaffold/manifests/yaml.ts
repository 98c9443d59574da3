import { dump } from "js-yaml";

/** Some objects as one YAML file. From `flowLevel` down, values stand on one line. */
export function yamlOf(objects: readonly object[], flowLevel = -1): string {
  const options = { flowLevel, lineWidth: -1, noRefs: true, quoteStyle: "double" } as const;
  return objects.map((each) => dump(each, options)).join("---\n");
}
