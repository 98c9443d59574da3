import type { Apis } from "../../apiserver/served/apis.js";
import type { Connection } from "../../client/connection.js";
import type { UnknownObject } from "../../meta/object.js";
import { checkOptions, type OptionNames } from "../../util/options.js";
import type { Webhooks } from "../../webhook/webhooks.js";
import type { Workloads } from "../workloads/workloads.js";
import type { ApiEndpoint } from "./apis.js";
import type { Binaries } from "./binaries.js";
import type { CertificateAuthority } from "./certificates.js";
import type { ManifestSource } from "./sources.js";
import type { WebhookEndpoint } from "./webhooks.js";

/** Options of `startControlPlane`. A flag replaces the plane's own of the same name. */
export interface ControlPlaneOptions {
  /** CRDs to install and wait for. Anything else in their files and folders is left alone. */
  crds?: readonly ManifestSource[] | undefined;
  /** Admission and conversion handlers for the apiserver to call. The plane serves them. */
  webhooks?: Webhooks | undefined;
  /** False leaves it to you to run a `WebhookServer` at the plane's `webhookEndpoint`. */
  serveWebhooks?: boolean | undefined;
  /** The kinds of an extension API. The plane serves them behind real APIServices, and skips their `crds`. */
  apis?: Apis | undefined;
  /** False leaves it to you to run an `ApiServer` at the plane's `apiEndpoint`, and then to call `waitForApis`. */
  serveApis?: boolean | undefined;
  /** Deployments, StatefulSets and DaemonSets become ready, and Jobs complete, with no pods. */
  workloads?: boolean | undefined;
  /** More flags for kube-apiserver, such as `--feature-gates=WatchList=false`. */
  apiServerFlags?: readonly string[] | undefined;
  /** More flags for etcd. */
  etcdFlags?: readonly string[] | undefined;
  /** Also run kube-controller-manager, which collects garbage and makes pods. A list gives it flags. */
  controllerManager?: boolean | readonly string[] | undefined;
  /** Also run kube-scheduler. A list gives it flags. */
  scheduler?: boolean | readonly string[] | undefined;
  /** How long each program and CRD may take to be ready. 60 seconds by default. */
  timeoutMs?: number | undefined;
}

const OPTIONS: OptionNames<ControlPlaneOptions> = {
  crds: true,
  webhooks: true,
  serveWebhooks: true,
  apis: true,
  serveApis: true,
  workloads: true,
  apiServerFlags: true,
  etcdFlags: true,
  controllerManager: true,
  scheduler: true,
  timeoutMs: true,
};

/** Someone whose rights come from RBAC alone. */
export type Identity =
  | { readonly serviceAccount: string; readonly namespace?: string | undefined }
  | { readonly user: string; readonly groups?: readonly string[] | undefined };

/** A running etcd and kube-apiserver. */
export interface ControlPlane extends AsyncDisposable {
  /** An administrator's connection, which `stop` closes. */
  readonly connection: Connection;
  /** An administrator's kubeconfig file. */
  readonly kubeconfigPath: string;
  /** The apiserver's address, such as `https://127.0.0.1:20123`. */
  readonly url: string;
  /** The administrator's bearer token. */
  readonly token: string;
  /** Signed the apiserver's certificate. The apiserver accepts its client certificates. */
  readonly ca: CertificateAuthority;
  /** etcd's address, for compacting its history. */
  readonly etcdUrl: string;
  /** Where the apiserver calls `webhooks`, as a `WebhookServer`'s options. */
  readonly webhookEndpoint: WebhookEndpoint | undefined;
  /** Where the apiserver calls `apis`, as an `ApiServer`'s options. */
  readonly apiEndpoint: ApiEndpoint | undefined;
  /** Holds, fails and releases workloads, on a plane with `workloads: true`. */
  readonly workloads: Workloads;
  /** The programs' paths, kubectl among them. */
  readonly binaries: Binaries;
  /** Applies manifests as an administrator, CRDs and namespaces first. Returns the stored objects. */
  apply(...sources: ManifestSource[]): Promise<UnknownObject[]>;
  /** Writes a kubeconfig, and returns its path. An existing ServiceAccount gets a token, a user a certificate. */
  kubeconfigFor(identity: Identity): Promise<string>;
  /** Resolves once the apiserver serves `apis`, with their discovery and OpenAPI. */
  waitForApis(): Promise<void>;
  /** Ends the apiserver, by default as a crash would. etcd keeps the data. */
  kill(signal?: NodeJS.Signals): Promise<void>;
  /** Kills the apiserver if it runs, and starts it on the same port, with new flags if given. */
  restart(options?: Pick<ControlPlaneOptions, "apiServerFlags">): Promise<void>;
  /** Ends every program and removes every file. That also happens when this process dies. */
  stop(): Promise<void>;
}

/** Starts etcd and kube-apiserver on free loopback ports, installs CRDs, and waits for them. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  checkOptions("startControlPlane", options, OPTIONS);
  // Loaded here, so that tests which only use the fake do not pay for it.
  const { start } = await import("./start.js");
  return start(options);
}
