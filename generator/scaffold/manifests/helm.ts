import type { Crd } from "../../../runtime/manifests/index.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { layout } from "../layout.js";
import { render } from "../templates.js";
import { ONE_AT_A_TIME } from "./apis.js";
import type { Declared } from "./declared.js";
import { type Needs, needsOf } from "./operator.js";
import { yamlOf } from "./yaml.js";

// These stand for what only Helm knows, until the objects are text.
const RELEASE = "kubeloom-release-namespace";
const WATCHED = "kubeloom-watched-namespace";
const SUFFIX = "-kubeloom-release-suffix";

/** The names that `chartTemplates` can give, so that those no longer needed are removed. */
export const templateNames = ["crds.yaml", "webhooks.yaml", "apis.yaml", "metrics.yaml"];

const when = (condition: string, body: string, otherwise = ""): string =>
  body === otherwise
    ? body
    : `{{- if ${condition} }}\n${body}${otherwise && `{{- else }}\n${otherwise}`}{{- end }}\n`;

const refuse = (condition: string, message: string): string =>
  when(condition, `{{- fail ${JSON.stringify(message)} }}\n`);

/** The templates that follow from the code. A release in `home` has the names that Kustomize gives. */
export async function chartTemplates(
  declared: Declared,
  crds: readonly Crd[],
  home: string,
): Promise<Map<string, string>> {
  const { operator, serving } = declared;
  const { name } = operator;
  const usesCertManager = `include "${name}.usesCertManager" $`;
  const templateOf = (yaml: string): string =>
    yaml
      // Braces in the user's own text, such as a match condition, stay text.
      .replaceAll("{{", '{{ "{{" }}')
      .replaceAll(`namespace: ${WATCHED}`, "namespace: {{ quote $namespace }}")
      .replaceAll(`namespace: ${RELEASE}`, "namespace: {{ quote $.Release.Namespace }}")
      .replaceAll(RELEASE, "{{ $.Release.Namespace }}")
      .replaceAll(SUFFIX, `{{ include "${name}.suffix" $ }}`);
  const documents = (objects: readonly object[], flowLevel?: number): string =>
    objects.map((each) => `---\n${templateOf(yamlOf([each], flowLevel))}`).join("");

  /** What some part of the needs comes to, with cert-manager and without. */
  const variants = async (of: Declared): Promise<(part: (needs: Needs) => string) => string> => {
    const derive = (certManager: boolean): Promise<Needs> =>
      needsOf({ ...of, serving: serving && { ...serving, certManager } }, RELEASE, {
        configuration: name + SUFFIX,
      });
    const [managed, own] = [await derive(true), await derive(false)];
    return (part) => when(usesCertManager, part(managed), part(own));
  };
  const everywhere = await variants(declared);
  const cache = { ...operator.cache, namespace: WATCHED, namespaceSelector: undefined };
  const narrowed = await variants({ ...declared, operator: { ...operator, cache } });

  const roles = ({ rbac }: Needs): string => {
    const objects = apartFromOtherReleases(rbac);
    const isWatched = ({ metadata }: UnknownObject): boolean => metadata.namespace === WATCHED;
    const each = documents(objects.filter(isWatched), 3);
    const loop = `{{- range $namespace := include "${name}.watchNamespaces" $ | fromYamlArray }}\n`;
    const others = objects.filter((object) => !isWatched(object));
    return documents(others, 3) + (each && `${loop}${each}{{- end }}\n`);
  };
  const pod = ({ pod: needs, oneReplica }: Needs): string =>
    templateOf(
      yamlOf([
        {
          ...needs,
          metricsPort: serving?.secureMetrics ? 8443 : 8080,
          strategy: oneReplica ? ONE_AT_A_TIME : {},
        },
      ]),
    );
  const declare = (setting: string): string =>
    `needs \`serving\`${setting} in the operator's ${layout.operator}`;
  const monitored = "((.Values.metrics).serviceMonitor).enabled";
  const files = {
    "_helpers.tpl":
      render("helm/helpers.tpl", {
        "my-operator": name,
        "my-namespace": home,
        "my-cert-manager": String(serving?.certManager ?? true),
      }) + `\n{{- define "${name}.pod" }}\n${everywhere(pod)}{{- end }}\n`,
    "_webhooks.tpl": `{{- define "${name}.servesWebhooks" }}${declared.webhooks.hooks.size > 0 || declared.apis ? "true" : ""}{{ end }}\n`,
    "rbac.yaml":
      (serving ? "" : refuse(`not (${usesCertManager})`, `certManager=false ${declare("")}`)) +
      when(".Values.watchNamespaces", narrowed(roles), everywhere(roles)) +
      everywhere(({ secrets }) => documents(secrets)),
    "webhooks.yaml": everywhere(({ webhooks }) => documents(webhooks)),
    "apis.yaml": everywhere(
      ({ apis, oneReplica }) =>
        (oneReplica
          ? refuse(
              "gt (int .Values.replicas) 1",
              "install this chart with --set replicas=1, since replicas cannot share a memoryStorage()",
            )
          : "") + documents(apartFromOtherReleases(apis)),
    ),
    "metrics.yaml": everywhere(({ metrics, monitors }) => {
      if (metrics.length === 0)
        return refuse(monitored, `a ServiceMonitor ${declare(" with secureMetrics")}`);
      const labels = `{{ include "${name}.text" (list .Values.metrics.serviceMonitor.labels "metrics.serviceMonitor.labels") }}`;
      const monitor = documents(monitors).replace("\nmetadata:\n", `$&  labels: ${labels}\n`);
      return documents(apartFromOtherReleases(metrics)) + when(monitored, monitor);
    }),
    "crds.yaml": "",
  };
  const managed = { ...declared, serving: { ...serving, certManager: true } };
  const { conversions } = await needsOf(managed, RELEASE);
  files["crds.yaml"] = when(
    'ne (toString (.Values.crds).install) "false"',
    documents(crds.map((crd) => kept(crd, conversions))).replace(
      /^ {4}cert-manager\.io\/inject-ca-from: \{\{ \$.*\n/gm,
      (line) => when(usesCertManager, line),
    ),
  );
  return new Map(Object.entries(files).filter(([, text]) => text !== ""));
}

/** A CRD with its conversion. Helm upgrades it, and never deletes it, which would delete its objects. */
function kept({ metadata, spec, ...frame }: Crd, conversions: readonly UnknownObject[]): object {
  const patch = conversions.find((each) => each.metadata.name === metadata.name);
  const annotations = {
    ...metadata.annotations,
    ...patch?.metadata.annotations,
    "helm.sh/resource-policy": "keep",
  };
  return {
    ...frame,
    metadata: { ...metadata, annotations },
    spec: { ...spec, ...(patch?.spec as object) },
  };
}

/** Gives each role and binding outside the release's namespace a name that no other release has. */
function apartFromOtherReleases(objects: readonly UnknownObject[]): UnknownObject[] {
  const renamed = (name: string, namespace: string | undefined): string => {
    if (namespace === undefined) return name + SUFFIX;
    // The release may be in that namespace too, with a role of the same name.
    return `${name}-${namespace === WATCHED ? "watch" : namespace}${SUFFIX}`;
  };
  return objects.map((object) => {
    const { name = "", namespace } = object.metadata;
    if (namespace === RELEASE || !/Role(Binding)?$/.test(object.kind ?? "")) return object;
    const roleRef = object.roleRef as { kind: string; name: string } | undefined;
    const isOwn = objects.some(
      ({ kind, metadata }) => kind === roleRef?.kind && metadata.name === roleRef?.name,
    );
    return {
      ...object,
      metadata: { ...object.metadata, name: renamed(name, namespace) },
      ...(roleRef && isOwn && { roleRef: { ...roleRef, name: renamed(roleRef.name, namespace) } }),
    };
  });
}
