import { ResourceClient } from "../../client/resource-client.js";
import { InputError } from "../../manifests/index.js";
import { messageOf } from "../../util/errors.js";
import type { Fields } from "../../util/json.js";
import type { UnknownObject } from "../../meta/object.js";
import {
  conversionPatches,
  webhookConfigurations,
  type WebhookTarget,
} from "../../webhook/manifests.js";
import { WebhookServer } from "../../webhook/server.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import { type Endpoint, openEndpoint, type Plane, runServer } from "./endpoint.js";
import type { Sourced } from "./sources.js";
import { waitUntil } from "./wait.js";

/** Where a control plane calls its webhooks. It serves as a `WebhookServer`'s options. */
export type WebhookEndpoint = Endpoint;

/** Webhooks that an apiserver is calling. */
export interface InstalledWebhooks {
  readonly endpoint: WebhookEndpoint;
  /** The CRDs with their conversion stanzas. Added later, a stanza would take effect unannounced. */
  withConversion(crds: readonly Sourced[]): Sourced[];
  stop(): Promise<void>;
}

/** Configures an apiserver to call `webhooks` on loopback, and with `serve`, serves them. */
export async function installWebhooks(
  plane: Plane,
  webhooks: Webhooks,
  { serve, certDir, timeoutMs }: { serve: boolean; certDir: string; timeoutMs: number },
): Promise<InstalledWebhooks> {
  const endpoint = await openEndpoint(plane.ca, certDir);
  const url = `https://${endpoint.host}:${endpoint.port}`;
  const target = { name: "kubeloom", url, ca: plane.ca.cert };
  const { stop } = serve
    ? await runServer(new WebhookServer(webhooks, { ...endpoint, shutdownDelayMs: 0 }), plane)
    : { stop: async (): Promise<void> => {} };

  try {
    // Validating first: a mutating webhook that is not served yet would fail the other's probe.
    for (const configuration of webhookConfigurations(webhooks, target).reverse()) {
      await plane.apply(configuration);
      await waitUntilLoaded(plane, configuration, target.url, timeoutMs);
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { endpoint, withConversion: (crds) => withConversion(crds, webhooks, target), stop };
}

/**
 * Nothing reports that the apiserver has loaded a configuration. It loads them in order, so this
 * adds one more, whose condition fails on a marked dry run without any call, and waits for that.
 */
export async function waitUntilLoaded(
  { connection, apply }: Plane,
  { apiVersion, kind }: UnknownObject,
  url: string,
  timeoutMs: number,
): Promise<void> {
  const mark = `probeOf${kind}`;
  const labels = { [mark]: "true" };
  const rule = { apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"] };
  const webhook = {
    name: "probe.kubeloom.test",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url },
    rules: [{ ...rule, operations: ["CREATE"] }],
    objectSelector: { matchLabels: labels },
    matchConditions: [{ name: "fails", expression: `object.${mark} == true` }],
  };
  // The name sorts first, and so runs first.
  const probe = { apiVersion, kind, metadata: { name: "0-probe" }, webhooks: [webhook] };
  await apply(probe);

  const loaded = (): Promise<boolean> =>
    connection
      .request({
        method: "POST",
        path: "/api/v1/namespaces/kube-system/configmaps",
        query: { dryRun: "All" },
        body: { metadata: { name: "probe", labels } },
      })
      .then(
        () => false,
        (error: unknown) => messageOf(error).includes(mark),
      );
  const late = (): Error => new Error(`The ${kind} was not loaded within ${timeoutMs} ms`);
  await waitUntil(loaded, timeoutMs, late);
  const resource = await connection.discovery.resourceFor(probe);
  await new ResourceClient(connection, resource).delete(probe.metadata.name);
}

/** The CRDs, with a conversion stanza in each one whose kind `webhooks` converts. */
export function withConversion(
  crds: readonly Sourced[],
  webhooks: Webhooks,
  target: WebhookTarget,
): Sourced[] {
  const patches = new Map(conversionPatches(webhooks, target).map((p) => [p.metadata.name, p]));
  for (const name of patches.keys()) {
    if (crds.some(({ object }) => object.metadata?.name === name)) continue;
    throw new InputError(`${name} has a conversion webhook, but its CRD is not among \`crds\``);
  }
  return crds.map(({ object, place }) => {
    const spec = {
      ...(object.spec as Fields),
      ...(patches.get(object.metadata?.name)?.spec as Fields),
    };
    return { object: { ...object, spec }, place };
  });
}
