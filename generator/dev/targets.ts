import { format, isDeepStrictEqual } from "node:util";
import { InputError } from "../../runtime/manifests/index.js";
import { applyAll } from "../../runtime/testing/envtest/apply.js";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { kubeconfigText } from "../../runtime/testing/envtest/credentials.js";
import type { Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { readSources } from "../../runtime/testing/envtest/sources.js";
import type { FakeListener } from "../../runtime/testing/fake/listen/options.js";
import type { RulesIn } from "../../runtime/testing/fake/rbac/rules.js";
import { CRD_TIMEOUT_MS, type ServerFlags, startFake, startReal } from "../cli/control-plane.js";
import type { Installation } from "../local/installation.js";
import type { Host } from "../local/operator.js";
import { loadOperator } from "../scaffold/manifests/operator.js";
import type { Log } from "./log.js";
import { RelayedWebhooks } from "./relayed.js";
import { rulesOf } from "./rules.js";

/** A server that the loop runs an operator on. */
export interface Target {
  readonly host: Host;
  /** For kubectl, if the user does not have it already. */
  readonly kubeconfigPath?: string;
  /** What to tell the user of it. */
  readonly summary: string;
  /** Flags for the operator. */
  readonly args?: readonly string[];
  /** The part of an installation that goes on this server. Throws if the operator cannot run there. */
  accept(installation: Installation): Promise<Installation>;
  stop(): Promise<void>;
}

/** A throwaway etcd and kube-apiserver. */
export async function realTarget(flags: ServerFlags): Promise<Target> {
  const { plane, ...started } = await startReal(flags);
  return { ...started, host: plane, accept: async (installation) => installation };
}

/** The fake. It calls webhook handlers itself, so they run in this process. */
export async function fakeTarget(
  flags: ServerFlags,
  root: string,
  sandbox: Sandbox,
  log: Log,
): Promise<Target> {
  const webhooks = new RelayedWebhooks();
  const { server, ...started } = await startFake({ ...flags, webhooks });
  const connection = server.connect();
  // What the handlers log or throw here is shown like the operator's.
  console.log = console.error = (...parts) =>
    format(...parts)
      .split("\n")
      .forEach(log.relay);
  process.on("uncaughtException", log.failure);
  let rules: RulesIn[] = [];
  let login: { key: unknown; listener: FakeListener; path: string } | undefined;
  /** The listener that the operator used until its last restart. */
  let retired: FakeListener | undefined;
  const host: Host = {
    isFake: true,
    connection,
    ca: await createCertificateAuthority(),
    apply: async (...sources) => applyAll(connection, await readSources(sources), CRD_TIMEOUT_MS),
    async kubeconfigFor(identity) {
      const { serviceAccount, namespace } = identity as Record<string, string>;
      const key = { rules, user: `system:serviceaccount:${namespace}:${serviceAccount}` };
      if (login && isDeepStrictEqual(login.key, key)) return login.path;
      await retired?.close();
      retired = login?.listener;
      const listener = await server.listen(key);
      const { url, ca, token } = listener;
      const path = sandbox.write("kubeconfig", kubeconfigText(url, ca, { token }, namespace));
      return (login = { key, listener, path }).path;
    },
  };
  return {
    ...started,
    host,
    async accept(installation) {
      if (installation.served.length > 0)
        throw new InputError("the fake cannot call your API server; run without --fake");
      const { hooks } = installation.webhooks;
      webhooks.current = hooks.size > 0 ? (await loadOperator(root)).webhooks.hooks : hooks;
      rules = rulesOf(installation);
      return installation;
    },
  };
}
