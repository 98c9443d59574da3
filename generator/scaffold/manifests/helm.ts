import type { Crd } from "../../../runtime/manifests/index.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { type Declared, needsOf } from "./operator.js";
import { yamlOf } from "./yaml.js";

/** Stands for the release's namespace until the objects are text. */
const RELEASE = "kubeloom-release-namespace";

const ONE_REPLICA =
  "{{- if gt (int .Values.replicas) 1 }}\n" +
  '{{- fail "install this chart with --set replicas=1, since replicas cannot share a memoryStorage()" }}\n' +
  "{{- end }}\n";

/** The files of a chart's `crds/`. Helm does not template them, so conversion is patched in here. */
export function chartCrds(
  crds: readonly Crd[],
  conversions: readonly UnknownObject[],
): Map<string, string> {
  return new Map(
    crds.map(({ metadata, spec, ...frame }) => {
      const patch = conversions.find((each) => each.metadata.name === metadata.name);
      const annotations = { ...metadata.annotations, ...patch?.metadata.annotations };
      const crd = {
        ...frame,
        metadata: patch ? { ...metadata, annotations } : metadata,
        spec: { ...spec, ...(patch?.spec as object) },
      };
      return [`${spec.group}_${spec.names.plural}.yaml`, yamlOf([crd])];
    }),
  );
}

/** The names that `chartTemplates` can give, so that those no longer needed are removed. */
export const templateNames = ["webhooks.yaml", "apis.yaml"];

/** The templates that follow from the code. `namespace` is the one that the CRDs' conversion calls. */
export async function chartTemplates(
  declared: Declared,
  namespace: string,
): Promise<Map<string, string>> {
  const { rbac, webhooks, conversions, apis, oneReplica } = await needsOf(declared, RELEASE);
  const serves = webhooks.length > 0;
  const files = new Map([
    ["rbac.yaml", templateOf(yamlOf(rbac.map(apartFromRelease), 3))],
    [
      "_webhooks.tpl",
      `{{- define "${declared.operator.name}.servesWebhooks" }}${serves || ""}{{ end }}\n`,
    ],
  ]);
  const guard =
    `{{- if ne .Release.Namespace "${namespace}" }}\n` +
    `{{- fail "install this chart with --namespace ${namespace}, where its CRDs call the conversion webhook" }}\n` +
    "{{- end }}\n";
  if (serves)
    files.set(
      "webhooks.yaml",
      (conversions.length > 0 ? guard : "") + templateOf(yamlOf(webhooks)),
    );
  if (apis.length > 0)
    files.set("apis.yaml", (oneReplica ? ONE_REPLICA : "") + templateOf(yamlOf(apis)));
  return files;
}

/** A role in a fixed namespace gets a name of its own, as the release may be in that namespace too. */
function apartFromRelease(object: UnknownObject): UnknownObject {
  const { name, namespace = RELEASE } = object.metadata;
  if (namespace === RELEASE) return object;
  const own = { name: `${name}-${namespace}` };
  return {
    ...object,
    metadata: { ...object.metadata, ...own },
    ...(object.kind === "RoleBinding" && { roleRef: { ...(object.roleRef as object), ...own } }),
  };
}

function templateOf(yaml: string): string {
  return (
    yaml
      // Braces in the user's own text, such as a match condition, stay text.
      .replaceAll("{{", '{{ "{{" }}')
      .replace(new RegExp(`(?<=namespace: )${RELEASE}`, "g"), "{{ quote .Release.Namespace }}")
      .replaceAll(RELEASE, "{{ .Release.Namespace }}")
  );
}
