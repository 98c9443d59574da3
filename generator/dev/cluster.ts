import { delimiter, resolve } from "node:path";
import { connect } from "../../runtime/client/connect.js";
import type { Connection } from "../../runtime/client/connection.js";
import { applyManifests } from "../../runtime/manifests/apply.js";
import { type Crd, InputError } from "../../runtime/manifests/index.js";
import type { UnknownObject } from "../../runtime/meta/object.js";
import { qualifiedName } from "../../runtime/meta/resource.js";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { isApiError } from "../../runtime/transport/api-error.js";
import { defaultFiles } from "../../runtime/transport/config/find-profile.js";
import { MergedKubeconfig } from "../../runtime/transport/config/kubeconfig.js";
import { messageOf } from "../../runtime/util/errors.js";
import { createLogger } from "../../runtime/util/logger.js";
import { Webhooks } from "../../runtime/webhook/webhooks.js";
import type { ClusterFlags } from "../cli/upgrade.js";
import type { Installation } from "../local/installation.js";
import type { Log } from "./log.js";
import type { Target } from "./targets.js";

const MANAGER = "kubeloom-dev";
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/**
 * The user's own cluster. It gets only what does no harm by staying when this process is killed:
 * no webhook configuration, no APIService and no role.
 */
export async function clusterTarget(flags: ClusterFlags, home: string, log: Log): Promise<Target> {
  const { files, context, server, connection } = await open(flags).catch((cause: unknown) => {
    throw new InputError(`cannot connect to the cluster: ${messageOf(cause)}`, { cause });
  });
  const said = new Set<string>();
  const sayOnce = (label: "dev" | "warn", text: string): void => {
    if (!said.has(text)) log.say(label, text);
    said.add(text);
  };
  // Where it is deployed, the two then share a Lease, and do not work at once.
  const namespace = (await find(connection, `/api/v1/namespaces/${home}`))
    ? home
    : connection.namespace;
  return {
    summary:
      `Using the cluster of context ${context}, at ${server}. The operator acts on its objects with your ` +
      `credentials, once it has its Lease in ${namespace}. The CRDs that the cluster lacks are installed, ` +
      "and stay. No role or webhook is installed.",
    args: ["--context", context, "--namespace", namespace],
    host: {
      isShared: true,
      connection,
      ca: await createCertificateAuthority(),
      kubeconfigFor: async () => files.join(delimiter),
      async apply(...objects) {
        const crds = (objects as UnknownObject[]).filter(({ kind }) => kind !== "Namespace");
        if (crds.length === 0) return [];
        const changes = await applyManifests(connection, crds, { fieldManager: MANAGER });
        for (const { action, object } of changes)
          if (action !== "unchanged") log.say("dev", `CRD ${object.metadata.name} ${action}`);
        return changes.map(({ object }) => object);
      },
    },
    async accept(installation): Promise<Installation> {
      if (installation.served.length > 0)
        throw new InputError("a cluster cannot call your API server here; run without --cluster");
      const hooks = [...installation.webhooks.hooks.values()];
      if (hooks.length > 0)
        sayOnce("warn", "The cluster does not call the webhooks on this machine");
      const converted = hooks.flatMap((hook) =>
        hook.type === "conversion" ? qualifiedName(hook.hub) : [],
      );
      const crds: Crd[] = [];
      for (const crd of installation.crds) {
        const { name } = crd.metadata;
        if (await isAnothers(connection, name)) {
          sayOnce("warn", `Someone else installed the CRD ${name}, so it is left as it is`);
        } else if (converted.includes(name)) {
          throw new InputError(
            `${name} needs its conversion webhook, which the cluster cannot call here; deploy it first, or run without --cluster`,
          );
        } else crds.push(crd);
      }
      return { ...installation, namespace, crds, rbac: [], settings: [], webhooks: new Webhooks() };
    },
    stop: () => connection.close(),
  };
}

/** The context is chosen once, so that `kubectl config use-context` cannot send a restart elsewhere. */
async function open(
  flags: ClusterFlags,
): Promise<{ files: string[]; context: string; server: string; connection: Connection }> {
  const given = flags.kubeconfig ? [flags.kubeconfig] : defaultFiles(process.env);
  if (!given) throw new Error("KUBECONFIG is not set, and ~/.kube/config does not exist");
  const merged = await MergedKubeconfig.fromFiles(given);
  const { server } = merged.profile(flags.context);
  const context = flags.context || (merged.currentContext as string);
  const files = given.map((file) => resolve(file));
  const connection = await connect({ kubeconfig: files, context, logger: createLogger("error") });
  await connection.request({ path: "/version" }).catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  return { files, context, server, connection };
}

/** Whether anything but this command has written a CRD's `spec`. */
async function isAnothers(connection: Connection, name: string): Promise<boolean> {
  const crd = await find(connection, `${CRDS}/${encodeURIComponent(name)}`);
  if (!crd) return false;
  const { managedFields = [] } = crd.metadata;
  const writers = managedFields.filter(({ fieldsV1 = {} }) => "f:spec" in fieldsV1);
  return writers.length === 0 || writers.some(({ manager }) => manager !== MANAGER);
}

function find(connection: Connection, path: string): Promise<UnknownObject | undefined> {
  return connection.request<UnknownObject>({ path }).catch((error: unknown) => {
    if (!isApiError(error, "NotFound")) throw error;
    return undefined;
  });
}
