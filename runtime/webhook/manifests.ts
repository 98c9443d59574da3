import type { UnknownObject } from "../meta/object.js";
import { qualifiedName } from "../meta/resource.js";
import { checkOptions, type OptionNames } from "../util/options.js";
import { exemptionFor, type OwnObjects } from "./exemption.js";
import type { AdmissionHook } from "./hooks.js";
import type { Webhooks } from "./webhooks.js";

/** How the apiserver reaches a `WebhookServer`, and why it trusts it. */
export type WebhookTarget = {
  /** The name of both webhook configurations. */
  readonly name: string;
  /** A cert-manager Certificate, as `namespace/name`, whose authority cert-manager fills in. */
  readonly certificate?: string;
  /** The authority's certificates in PEM, where nothing fills them in. */
  readonly ca?: string;
  /**
   * What the pods behind `service` need in order to start is not sent to the webhooks, or they
   * could never start again. This says which objects those are. False sends everything.
   */
  readonly exempt?:
    | false
    | {
        /** The pods' ServiceAccount. `name` by default. */
        readonly serviceAccount?: string;
        /** Secrets, ConfigMaps and the like that are not named after it, `name`, the Service or the certificate. */
        readonly names?: readonly string[];
      };
} & (
  | {
      /** The port is 443 by default. */
      readonly service: {
        readonly namespace: string;
        readonly name: string;
        readonly port?: number;
      };
      readonly url?: never;
    }
  | {
      /** For a server outside the cluster, such as `https://hooks.example.com:9443`. */
      readonly url: string;
      readonly service?: never;
    }
);

const TARGET: OptionNames<WebhookTarget> = {
  name: true,
  certificate: true,
  ca: true,
  exempt: true,
  service: true,
  url: true,
};

function checkTarget(target: WebhookTarget): void {
  checkOptions("A webhook target", target, TARGET);
  const { service, url, exempt } = target;
  if (!service === !url) throw new TypeError("A webhook target needs either a service or a url");
  if (service)
    checkOptions("A webhook target's service", service, {
      namespace: true,
      name: true,
      port: true,
    });
  if (exempt)
    checkOptions("A webhook target's exempt", exempt, { serviceAccount: true, names: true });
}

function ownObjects({
  name,
  service,
  certificate,
  exempt = {},
}: WebhookTarget): OwnObjects | undefined {
  if (!service || !exempt) return undefined;
  const { serviceAccount = name, names = [] } = exempt;
  const all = [
    name,
    serviceAccount,
    service.name,
    ...(certificate?.split("/").slice(-1) ?? []),
    ...names,
  ];
  return { namespace: service.namespace, serviceAccount, names: [...new Set(all)] };
}

function clientConfig({ service, url, ca }: WebhookTarget, path: string): object {
  return {
    ...(service ? { service: { ...service, path } } : { url: url.replace(/\/$/, "") + path }),
    ...(ca && { caBundle: Buffer.from(ca).toString("base64") }),
  };
}

function metadata(name: string, { certificate }: WebhookTarget): UnknownObject["metadata"] {
  if (!certificate) return { name };
  return { name, annotations: { "cert-manager.io/inject-ca-from": certificate } };
}

function entry(path: string, hook: AdmissionHook, target: WebhookTarget): object {
  const { sideEffects = "None", failurePolicy = "Fail", ...settings } = hook.settings;
  const own = ownObjects(target);
  const exemption = own && exemptionFor(hook.rules, own);
  return {
    name: hook.name,
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfig(target, path),
    rules: hook.rules,
    sideEffects,
    failurePolicy,
    ...settings,
    ...(exemption && { matchConditions: [exemption, ...(settings.matchConditions ?? [])] }),
  };
}

/** The mutating and the validating webhook configuration. One that would be empty is left out. */
export function webhookConfigurations(webhooks: Webhooks, target: WebhookTarget): UnknownObject[] {
  checkTarget(target);
  return [true, false].flatMap((mutating) => {
    const entries = [...webhooks.hooks].flatMap(([path, hook]) =>
      hook.type === "admission" && hook.mutating === mutating ? [entry(path, hook, target)] : [],
    );
    if (entries.length === 0) return [];
    return {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `${mutating ? "Mutating" : "Validating"}WebhookConfiguration`,
      metadata: metadata(target.name, target),
      webhooks: entries,
    };
  });
}

/** For each converted kind, a merge patch that gives its CRD `spec.conversion`, as kustomize takes it. */
export function conversionPatches(webhooks: Webhooks, target: WebhookTarget): UnknownObject[] {
  checkTarget(target);
  return [...webhooks.hooks].flatMap(([path, hook]) => {
    if (hook.type !== "conversion") return [];
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: clientConfig(target, path) };
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: metadata(qualifiedName(hook.hub), target),
      spec: { conversion: { strategy: "Webhook", webhook } },
    };
  });
}

/** `webhookConfigurations` and `conversionPatches`, each as one YAML file. */
export async function renderWebhooks(
  webhooks: Webhooks,
  target: WebhookTarget,
): Promise<{ configurations: string; conversionPatches: string }> {
  const { dump } = await import("js-yaml");
  const render = (objects: UnknownObject[]): string =>
    "# Derived from the registered webhooks by renderWebhooks. Do not edit.\n" +
    objects
      .map((each) => dump(each, { noRefs: true, lineWidth: -1, quoteStyle: "double" }))
      .join("---\n");
  return {
    configurations: render(webhookConfigurations(webhooks, target)),
    conversionPatches: render(conversionPatches(webhooks, target)),
  };
}
