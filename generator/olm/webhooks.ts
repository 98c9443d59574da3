import { createHash } from "node:crypto";
import type { Crd } from "../../runtime/manifests/index.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import type { Fields } from "../../runtime/util/json.js";
import { type AdmissionHook, namesResource } from "../../runtime/webhook/hooks.js";
import { conversionPatches } from "../../runtime/webhook/manifests.js";
import type { Finding } from "./model.js";
import type { Sources } from "./sources.js";

/** Where OLM mounts `tls.crt` and `tls.key`, in every container of a Deployment that it calls. */
export const CERT_DIR = "/tmp/k8s-webhook-server/serving-certs";
/** Where the scaffold's `main.ts` serves webhooks. */
export const WEBHOOK_PORT = 9443;

const LONGEST_LABEL = 63;
const NEEDED_TO_START = [
  ["", "pods"],
  ["apps", "replicasets"],
  ["apps", "deployments"],
] as const;

/** OLM uses a webhook's name as a label's value too. */
function fitted(name: string): string {
  if (name.length <= LONGEST_LABEL) return name;
  const ending = `.${createHash("sha256").update(name).digest("hex").slice(0, 8)}.olm`;
  return name.slice(0, LONGEST_LABEL - ending.length).replace(/[.-]+$/, "") + ending;
}

/** The `webhookdefinitions` from which OLM makes the configurations, a Service and a certificate. */
export function webhookDefinitions({ webhooks }: Sources, deploymentName: string): Fields[] {
  return [...webhooks.hooks].map(([webhookPath, hook]) => {
    const common = {
      generateName: fitted(hook.name),
      deploymentName,
      containerPort: 443,
      targetPort: WEBHOOK_PORT,
      webhookPath,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
    };
    if (hook.type === "conversion")
      return { type: "ConversionWebhook", ...common, conversionCRDs: [qualifiedName(hook.hub)] };
    const { namespaceSelector: _, matchConditions: __, ...settings } = hook.settings;
    const type = `${hook.mutating ? "Mutating" : "Validating"}AdmissionWebhook`;
    return { type, ...common, failurePolicy: "Fail", ...settings, rules: hook.rules };
  });
}

/**
 * The CRDs with their conversion stanzas. OLM applies a CRD first and points it at its Service
 * later. In between, requests must fail: with no stanza, objects would be stored unconverted.
 */
export function convertedCrds(
  { crds, webhooks, name, namespace }: Sources,
  deployment: string,
): Crd[] {
  const service = { namespace, name: `${deployment.replaceAll(".", "-")}-service` };
  const patches = conversionPatches(webhooks, { name, service });
  return crds.map((crd) => {
    const patch = patches.find(({ metadata }) => metadata.name === crd.metadata.name);
    return { ...crd, spec: { ...crd.spec, ...(patch?.spec as Fields) } };
  });
}

/** The ways in which the project's webhooks are more than OLM can express, or allows. */
export function webhookFindings({ webhooks, crds }: Sources): Finding[] {
  return [...webhooks.hooks.values()].flatMap((hook) => {
    if (hook.type === "admission") return admissionFindings(hook);
    const name = qualifiedName(hook.hub);
    if (crds.some(({ metadata }) => metadata.name === name)) return [];
    return {
      problem: `the webhook ${hook.name} converts a kind whose CRD the bundle lacks`,
      remedy: `put the CRD ${name} in config/crds`,
    };
  });
}

function admissionFindings({ name, rules, settings }: AdmissionHook): Finding[] {
  const findings: Finding[] = [];
  const add = (problem: string, remedy: string): void =>
    void findings.push({ problem: `the webhook ${name} ${problem}`, remedy });
  for (const field of ["namespaceSelector", "matchConditions"] as const) {
    if (!settings[field]) continue;
    add(`has ${field}, which OLM drops`, "use an objectSelector, or test for it in the handler");
  }
  const isProtected = rules.some(
    ({ apiGroups, resources }) =>
      apiGroups.includes("*") ||
      apiGroups.includes("operators.coreos.com") ||
      (apiGroups.includes("admissionregistration.k8s.io") && resources.includes("*")),
  );
  if (isProtected)
    add(
      "matches every group, OLM's group or all of admissionregistration.k8s.io, which OLM refuses",
      "name the groups and resources that it is for",
    );
  const blocked = NEEDED_TO_START.find(([group, plural]) =>
    rules.some(
      (rule) =>
        namesResource(rule, group, plural) &&
        rule.operations.some((operation) => operation === "*" || operation === "CREATE"),
    ),
  );
  if (blocked && settings.failurePolicy !== "Ignore" && !settings.objectSelector)
    add(
      `matches ${blocked[1]}, and OLM cannot exempt the operator's own: once down, it would stay down`,
      'give it an objectSelector that leaves out the operator, or failurePolicy "Ignore"',
    );
  return findings;
}
