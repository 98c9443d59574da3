import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from "../../runtime/testing/envtest/control-plane.js";
import { Sandbox } from "../../runtime/testing/envtest/sandbox.js";

/** A request, as the apiserver's audit log has it. */
export interface Request {
  readonly verb: string;
  readonly requestURI: string;
  readonly user: { readonly username: string };
  readonly objectRef?: {
    readonly apiGroup?: string;
    readonly apiVersion?: string;
    readonly resource: string;
    readonly subresource?: string;
    readonly namespace?: string;
    readonly name?: string;
  };
  readonly annotations?: Readonly<Record<string, string>>;
}

/** A control plane that tells what ServiceAccounts asked of it. */
export interface AuditedPlane extends ControlPlane {
  /** The requests so far, with those that changed nothing and those that were refused. */
  requests(): readonly Request[];
}

// No bodies, so no Secret reaches the log.
const POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived", "ResponseStarted"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }],
};

/** Starts a throwaway control plane on which workloads become ready. */
export async function startAuditedPlane(options: ControlPlaneOptions = {}): Promise<AuditedPlane> {
  const { controllerManager } = await findBinaries();
  const sandbox = new Sandbox();
  const log = sandbox.write("audit.log", "");
  const plane = await startControlPlane({
    workloads: true,
    // A finalizer may wait for a claim or a namespace to go.
    controllerManager: controllerManager !== undefined,
    ...options,
    apiServerFlags: [
      `--audit-policy-file=${sandbox.write("policy.json", JSON.stringify(POLICY))}`,
      `--audit-log-path=${log}`,
      // In megabytes. A log that was rotated would look like an operator at rest.
      "--audit-log-maxsize=100000",
    ],
  }).catch(async (error: unknown) => {
    await sandbox.close();
    throw error;
  });
  const stop = (): Promise<void> => plane.stop().finally(() => sandbox.close());
  return { ...plane, requests: follow(log), stop, [Symbol.asyncDispose]: stop };
}

/** Each call reads the whole lines that were added since the last. */
function follow(path: string): () => Request[] {
  const requests: Request[] = [];
  let position = 0;
  return () => {
    const file = openSync(path, "r");
    const added = Buffer.alloc(fstatSync(file).size - position);
    readSync(file, added, { position });
    closeSync(file);
    const length = added.lastIndexOf("\n") + 1;
    position += length;
    for (const line of added.toString("utf8", 0, length).split("\n"))
      if (line) requests.push(JSON.parse(line) as Request);
    return requests;
  };
}
