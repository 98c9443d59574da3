// What makes the generated objects follow any overlay's `namespace`, `namePrefix` and `nameSuffix`.
import type { UnknownObject } from "../../../runtime/meta/object.js";
import type { Declared } from "./declared.js";
import { CONFIGURATION_ANNOTATION, type ServingNeeds, servingNeedsOf } from "./serving.js";
import { yamlOf } from "./yaml.js";

const fields = (kind: string, ...paths: string[]): object[] =>
  paths.map((path) => ({ kind, path }));

const CONVERSION = "spec/conversion/webhook/clientConfig/service";
const ENV = fields("Deployment", "spec/template/spec/containers/env/value");
const TLS = "spec/endpoints/tlsConfig";

/** The references that Kustomize does not know by itself. */
export const references: object = {
  nameReference: [
    {
      version: "v1",
      kind: "Service",
      fieldSpecs: [
        ...ENV,
        ...fields("CustomResourceDefinition", `${CONVERSION}/name`),
        ...fields("ServiceMonitor", `${TLS}/serverName`),
      ],
    },
    {
      version: "v1",
      kind: "Secret",
      fieldSpecs: [...ENV, ...fields("ServiceMonitor", `${TLS}/ca/secret/name`)],
    },
    ...["Mutating", "Validating"].map((sort) => ({
      kind: `${sort}WebhookConfiguration`,
      fieldSpecs: [
        ...fields("ClusterRole", "rules/resourceNames"),
        ...fields(
          "Deployment",
          `spec/template/metadata/annotations/${CONFIGURATION_ANNOTATION.replace("/", "\\/")}`,
        ),
      ],
    })),
    {
      group: "cert-manager.io",
      kind: "Issuer",
      fieldSpecs: fields("Certificate", "spec/issuerRef/name"),
    },
    // Its Secret has the same name, and is no object of the build.
    {
      group: "cert-manager.io",
      kind: "Certificate",
      fieldSpecs: [
        ...fields("Certificate", "spec/secretName", "spec/commonName"),
        ...fields("Issuer", "spec/ca/secretName"),
        ...fields("Deployment", "spec/template/spec/volumes/secret/secretName"),
      ],
    },
  ],
  varReference: [
    ...fields("Certificate", "spec/dnsNames"),
    ...fields("MutatingWebhookConfiguration", "webhooks/matchConditions/expression"),
    ...fields("ValidatingWebhookConfiguration", "webhooks/matchConditions/expression"),
  ],
};

/** The fields in which a name is part of a longer text. */
const COMPOUND = /^\/metadata\/annotations\/|^\/spec\/dnsNames\/|\/expression$/;

function* textsOf(value: unknown, path = ""): Generator<[string, string]> {
  if (typeof value === "string") yield [path, value];
  else if (typeof value === "object" && value !== null) {
    for (const [key, each] of Object.entries(value))
      yield* textsOf(each, `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`);
  }
}

const mentioning = ({ webhooks, apis, conversions }: ServingNeeds): UnknownObject[] => [
  ...webhooks,
  ...apis,
  ...conversions,
];

/**
 * Patches that put variables for the names inside longer texts, and those variables. Kustomize
 * fills in nothing else after the outermost overlay: `replacements` run where they are written.
 */
export function variablesOf(
  declared: Declared,
  needs: ServingNeeds & { readonly rbac: readonly UnknownObject[] },
  namespace: string,
): { patches: object[]; vars: object[] } {
  const operator = declared.operator.name;
  const all = [...needs.rbac, ...needs.webhooks, ...needs.secrets, ...needs.metrics];
  const vars = new Map<string, object>();
  const mention = (mentioned: string, plain: string): string => {
    const isNamespace = mentioned === "Namespace";
    const [kind, name] = isNamespace ? ["ServiceAccount", operator] : [mentioned, plain];
    const variable = `${name}.${mentioned}`;
    const { apiVersion } = all.find((each) => each.kind === kind) ?? {};
    const fieldref = { fieldPath: isNamespace ? "metadata.namespace" : "metadata.name" };
    vars.set(`$(${variable})`, { name: variable, objref: { apiVersion, kind, name }, fieldref });
    return `$(${variable})`;
  };
  const varied = mentioning(servingNeedsOf(declared, namespace, { mention }));
  const patches = mentioning(needs).flatMap((object, index) => {
    const texts = new Map(textsOf(varied[index]));
    const operations = [...textsOf(object)].flatMap(([path, plain]) => {
      if (!COMPOUND.test(path)) return [];
      const text = texts.get(path) as string;
      // In the user's own text, Kustomize would take `$$` for one `$`.
      const value = text === plain && plain.includes("$$") ? plain.replaceAll("$", "$$$$") : text;
      return value === plain ? [] : [{ op: "replace", path, value }];
    });
    const target = { kind: object.kind, name: object.metadata.name };
    return operations.length === 0 ? [] : [{ target, patch: yamlOf([operations]) }];
  });
  const used = [...vars].filter(([text]) => patches.some(({ patch }) => patch.includes(text)));
  return {
    patches: used.length > 0 ? patches : [],
    vars: used.map(([, variable]) => variable),
  };
}

const AUTHENTICATION_RULE = {
  apiGroups: [""],
  resources: ["configmaps"],
  resourceNames: ["extension-apiserver-authentication"],
  verbs: ["get", "list", "watch"],
};

/**
 * An overlay moves every role into its namespace. So what Kubernetes keeps in namespaces of its own,
 * the Events of cluster-wide objects and the front proxy's settings, is granted by a ClusterRole.
 */
export function unmovable(objects: readonly UnknownObject[], home: string): UnknownObject[] {
  const isForEvents = ({ metadata: { namespace }, rules }: UnknownObject): boolean =>
    namespace === "default" &&
    home !== "default" &&
    !!(rules as { resources: string[] }[] | undefined)?.every(
      ({ resources }) => resources.join() === "events",
    );
  const events = objects.find(isForEvents);
  const clusterWide = (binding: UnknownObject, name: string, rules: unknown): UnknownObject[] => [
    { apiVersion: binding.apiVersion, kind: "ClusterRole", metadata: { name }, rules },
    {
      ...binding,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { ...(binding.roleRef as object), kind: "ClusterRole", name },
    },
  ];
  return objects.flatMap((object) => {
    const { name = "", namespace } = object.metadata;
    if (object === events) return [];
    if (events && namespace === "default")
      return clusterWide(object, `${name}-events`, events.rules);
    const role = (object.roleRef as { name: string } | undefined)?.name;
    if (role !== "extension-apiserver-authentication-reader") return [object];
    return clusterWide(object, name, [AUTHENTICATION_RULE]);
  });
}
