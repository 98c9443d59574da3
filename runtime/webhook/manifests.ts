import type { UnknownObject } from "../meta/object.js";
import { qualifiedName } from "../meta/resource.js";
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
  return {
    name: hook.name,
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfig(target, path),
    rules: hook.rules,
    sideEffects,
    failurePolicy,
    ...settings,
  };
}

/** The mutating and the validating webhook configuration. One that would be empty is left out. */
export function webhookConfigurations(webhooks: Webhooks, target: WebhookTarget): UnknownObject[] {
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
