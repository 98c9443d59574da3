// What an operator's servers need in a cluster: Services, certificates, and the objects that call them.
import { API_PORT, apiServiceManifests } from "../../../runtime/apiserver/served/manifests.js";
import { OwnCertificate } from "../../../runtime/controller/certificate/own-certificate.js";
import { parseManifests } from "../../../runtime/manifests/index.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { conversionPatches, webhookConfigurations } from "../../../runtime/webhook/manifests.js";
import { render } from "../templates.js";
import { withApiPort } from "./apis.js";
import type { Declared } from "./declared.js";

/** How names differ from the plain ones, where a tool has yet to fill them in. */
export interface Naming {
  /** The name of both webhook configurations. */
  readonly configuration?: string;
  /** What stands for an object's name, or for the `Namespace`, inside a longer text. */
  readonly mention?: (kind: string, name: string) => string;
}

/** What is added to the operator's pods. */
export interface PodNeeds {
  readonly annotations: Record<string, string>;
  readonly env: object[];
  readonly ports: object[];
  readonly volumeMounts: object[];
  readonly volumes: object[];
}

/** The objects behind an operator's servers. */
export interface ServingNeeds {
  /** The Service and certificates of its servers, if it has any, and the webhook configurations. */
  readonly webhooks: UnknownObject[];
  /** The APIServices, and the roles of their server. */
  readonly apis: UnknownObject[];
  /** Patches of CRDs. */
  readonly conversions: UnknownObject[];
  /** The Service of secure metrics, and the role that reads them. */
  readonly metrics: UnknownObject[];
  /** Their ServiceMonitor, which only a cluster with the Prometheus Operator takes. */
  readonly monitors: UnknownObject[];
  /** The empty Secret that the operator fills with its own certificate. */
  readonly secrets: UnknownObject[];
  /** That certificate, as the project's `main.ts` makes it from `pod`. */
  readonly certificate: OwnCertificate | undefined;
  readonly pod: PodNeeds;
}

/** Kustomize renames any value that is the name of such an object, so this one has a field to itself. */
export const CONFIGURATION_ANNOTATION = "kubeloom.dev/webhook-configuration";

const CERT_DIR = "/etc/webhook";

/** Derives what an operator's servers need when it runs in some namespace. */
export function servingNeedsOf(
  { operator: { name }, webhooks, apis, serving }: Declared,
  namespace: string,
  { configuration = name, mention = (_kind, plain) => plain }: Naming = {},
): ServingNeeds {
  const { secureMetrics = false, certManager = true } = serving ?? {};
  const serves = webhooks.hooks.size > 0 || apis !== undefined;
  const issues = serves && !certManager;
  const names = { service: `${name}-webhook`, secret: `${name}-certificate` };
  const service = {
    namespace: mention("Namespace", namespace),
    name: mention("Service", names.service),
  };
  const read = (template: string, isNeeded: boolean): UnknownObject[] => {
    if (!isNeeded) return [];
    const text = render(template, {
      "my-operator": name,
      "my-namespace": JSON.stringify(namespace),
      "my-operator-webhook.my-namespace.svc": `${service.name}.${service.namespace}.svc`,
    });
    return parseManifests(text, template).map(({ object }) => object as UnknownObject);
  };
  const support = [
    ...read("webhooks/serving.yaml", serves).map((each) => (apis ? withApiPort(each) : each)),
    ...read("webhooks/cert-manager.yaml", serves && certManager),
  ];
  const metrics = read("metrics/serving.yaml", secureMetrics);
  const secrets: UnknownObject[] =
    secureMetrics || issues
      ? [{ apiVersion: "v1", kind: "Secret", metadata: { name: names.secret, namespace } }]
      : [];

  const trust = certManager && {
    certificate: `${service.namespace}/${mention("Certificate", names.service)}`,
  };
  const serviceAccount = mention("ServiceAccount", name);
  const exempt = {
    serviceAccount,
    names: [...support, ...secrets, ...metrics]
      .filter(({ metadata }) => metadata.namespace !== undefined)
      .map(({ kind, metadata }) => mention(kind as string, metadata.name as string)),
  };
  const target = { name: serviceAccount, service, exempt, ...trust };
  const configurations = webhookConfigurations(webhooks, target).map((each) => ({
    ...each,
    metadata: { ...each.metadata, name: configuration },
  }));

  const told = {
    ...(secrets.length > 0 && { CERTIFICATE_SECRET: names.secret }),
    ...(secureMetrics && { METRICS_SERVICE: `${name}-metrics` }),
    ...(issues && { WEBHOOK_SERVICE: names.service }),
    ...(serves && certManager && { WEBHOOK_CERT_DIR: CERT_DIR }),
  };
  const fieldRef = { fieldPath: `metadata.annotations['${CONFIGURATION_ANNOTATION}']` };
  const injects = issues && configurations.length > 0;
  const mounts = told.WEBHOOK_CERT_DIR !== undefined;
  return {
    webhooks: [...support, ...configurations],
    apis: apis
      ? apiServiceManifests(apis, { name, service: { ...service, port: API_PORT }, ...trust })
      : [],
    conversions: conversionPatches(webhooks, target),
    metrics,
    monitors: read("metrics/monitor.yaml", secureMetrics),
    secrets,
    certificate:
      secrets.length === 0
        ? undefined
        : new OwnCertificate({
            secret: names.secret,
            services: [told.METRICS_SERVICE ?? [], told.WEBHOOK_SERVICE ?? []].flat(),
            ...(issues && { webhooks, apis, webhookConfiguration: configuration }),
          }),
    pod: {
      annotations: injects ? { [CONFIGURATION_ANNOTATION]: configuration } : {},
      env: [
        ...Object.entries(told).map(([variable, value]) => ({ name: variable, value })),
        ...(injects ? [{ name: "WEBHOOK_CONFIGURATION", valueFrom: { fieldRef } }] : []),
      ],
      ports: serves ? [{ name: "webhook", containerPort: 9443 }] : [],
      volumeMounts: mounts ? [{ name: "webhook", mountPath: CERT_DIR, readOnly: true }] : [],
      volumes: mounts ? [{ name: "webhook", secret: { secretName: names.service } }] : [],
    },
  };
}
