import { type Apis, isServedInstead } from "../../../runtime/apiserver/served/apis.js";
import { API_PORT } from "../../../runtime/apiserver/served/manifests.js";
import { type Crd, InputError } from "../../../runtime/manifests/index.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { qualifiedName } from "../../../runtime/meta/resource.js";
import type { Webhooks } from "../../../runtime/webhook/webhooks.js";

/** The files whose CRDs are to be installed: all but those of served kinds. */
export function withoutServed(
  files: Map<string, Crd[]>,
  apis: Apis | undefined,
): Map<string, Crd[]> {
  if (!apis) return files;
  return new Map(
    [...files].filter(([file, crds]) => {
      const served = crds.filter((crd) => isServedInstead(apis, crd));
      if (served.length === 0 || served.length === crds.length) return served.length === 0;
      throw new InputError(
        `${file} holds ${served[0]?.metadata.name}, which is served and must not be installed; give it a file of its own`,
      );
    }),
  );
}

/** Throws on a webhook for a served kind, which a cluster would accept and never call. */
export function checkWebhooksApply({ served }: Apis, { hooks }: Webhooks): void {
  for (const hook of hooks.values()) {
    const named =
      hook.type === "conversion"
        ? [qualifiedName(hook.hub)]
        : hook.rules.flatMap(({ apiGroups, resources }) =>
            apiGroups.flatMap((group) => resources.map((each) => `${each.split("/")[0]}.${group}`)),
          );
    const kind = named.find((each) => served.has(each));
    if (!kind) continue;
    throw new InputError(
      `the webhook ${hook.name} would never be called, because ${kind} is served by your API server; give its handlers to \`apis.serve\` as \`default\`, \`validate\` or \`convert\``,
    );
  }
}

/** Whether a kind lives in the memory of one process, so that two replicas would each have their own. */
export function needsOneReplica({ served }: Apis): boolean {
  return [...served.values()].some(({ options }) => "isInMemory" in (options.storage ?? {}));
}

/**
 * Takes the one pod out of service before the next starts. A server-side apply cannot change a
 * running Deployment to `Recreate`, which its defaulted `rollingUpdate` would contradict.
 */
export const ONE_AT_A_TIME = {
  type: "RollingUpdate",
  rollingUpdate: { maxSurge: 0, maxUnavailable: 1 },
};

/** The webhooks' Service gets a second port, so that both servers have one name and one certificate. */
export function withApiPort(object: UnknownObject): UnknownObject {
  if (object.kind !== "Service") return object;
  const spec = object.spec as { ports: object[] };
  const port = { name: "api", port: API_PORT, targetPort: API_PORT };
  return { ...object, spec: { ...spec, ports: [...spec.ports, port] } };
}
