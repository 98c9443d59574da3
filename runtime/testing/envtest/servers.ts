import { get as getHttp, type IncomingMessage } from "node:http";
import { get as getHttps } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf } from "../../util/errors.js";
import type { Binaries } from "./binaries.js";
import { kubeconfigText, type Credentials } from "./credentials.js";
import {
  apiServerFlags,
  controllerManagerFlags,
  etcdFlags,
  schedulerFlags,
  withFlags,
} from "./flags.js";
import { freePort } from "./ports.js";
import type { Program, Sandbox } from "./sandbox.js";
import { waitUntil } from "./wait.js";

/** The apiserver makes these soon after it reports ready. */
const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];
const PROBE_TIMEOUT_MS = 5000;

// The rest of the environment stays out: etcd reads any ETCD_ variable as a flag.
const ENVIRONMENT = {
  PATH: process.env.PATH,
  // Before 3.5, etcd refuses to run on Arm without it.
  ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
};

/** Starts and stops the programs of one control plane. */
export class Servers {
  readonly #sandbox: Sandbox;
  readonly #binaries: Binaries;
  readonly #credentials: Credentials;
  readonly #timeoutMs: number;
  readonly url: string;
  readonly kubeconfigPath: string;
  readonly #port: number;
  #etcd = { url: "", version: "" };
  #apiServer: Program | undefined;

  constructor(
    sandbox: Sandbox,
    binaries: Binaries,
    credentials: Credentials,
    port: number,
    timeoutMs: number,
  ) {
    this.#sandbox = sandbox;
    this.#binaries = binaries;
    this.#credentials = credentials;
    this.#port = port;
    this.#timeoutMs = timeoutMs;
    this.url = `https://127.0.0.1:${port}`;
    const { ca, token } = credentials;
    this.kubeconfigPath = sandbox.write("kubeconfig", kubeconfigText(this.url, ca.cert, { token }));
  }

  get etcdUrl(): string {
    return this.#etcd.url;
  }

  async startEtcd(extra: readonly string[] | undefined): Promise<void> {
    const url = `http://127.0.0.1:${await freePort()}`;
    const flags = withFlags(etcdFlags(join(this.#sandbox.folder, "etcd"), url), extra);
    const etcd = this.#sandbox.run(this.#binaries.etcd, flags, ENVIRONMENT);
    const version = await this.#waitFor(etcd, `${url}/version`);
    this.#etcd = { url, version: (JSON.parse(version) as { etcdserver: string }).etcdserver };
  }

  async startApiServer(extra: readonly string[] | undefined): Promise<void> {
    const flags = withFlags(apiServerFlags(this.#port, this.#credentials.files, this.#etcd), extra);
    const server = this.#sandbox.run(this.#binaries.apiServer, flags, ENVIRONMENT);
    this.#apiServer = server;
    await this.#waitFor(server, `${this.url}/readyz`);
    for (const name of SYSTEM_NAMESPACES) {
      await this.#waitFor(server, `${this.url}/api/v1/namespaces/${name}`);
    }
  }

  async killApiServer(signal: NodeJS.Signals | undefined): Promise<void> {
    await this.#apiServer?.kill(signal);
  }

  async startComponent(
    component: "controllerManager" | "scheduler",
    extra: readonly string[],
  ): Promise<void> {
    const file = this.#binaries[component];
    if (file === undefined) {
      const name = component === "scheduler" ? "kube-scheduler" : "kube-controller-manager";
      throw new Error(
        `There is no ${name} beside ${this.#binaries.apiServer}. The envtest releases lack it; ` +
          "conda-forge's kubernetes-server has it. Point KUBEBUILDER_ASSETS at a folder with both.",
      );
    }
    const port = await freePort();
    const flagsOf = component === "scheduler" ? schedulerFlags : controllerManagerFlags;
    const folder = join(this.#sandbox.folder, component);
    const flags = flagsOf(port, this.#credentials.files, this.kubeconfigPath, folder);
    const program = this.#sandbox.run(file, withFlags(flags, extra), ENVIRONMENT);
    await this.#waitFor(program, `https://127.0.0.1:${port}/healthz`);
  }

  /** Waits until `url` answers 200, and returns the body. */
  async #waitFor(program: Program, url: string): Promise<string> {
    let answer = "";
    const ready = async (): Promise<boolean> => {
      if (program.outcome) throw program.failure(program.outcome);
      try {
        const response = await this.#get(url);
        answer = await text(response);
        return response.statusCode === 200;
      } catch (error) {
        answer = messageOf(error);
        return false;
      }
    };
    await waitUntil(ready, this.#timeoutMs, () =>
      program.failure(`was not ready within ${this.#timeoutMs} ms (${url}: ${answer.trim()})`),
    );
    return answer;
  }

  #get(url: string): Promise<IncomingMessage> {
    const { ca, token } = this.#credentials;
    const headers = url.startsWith(`${this.url}/`) ? { authorization: `Bearer ${token}` } : {};
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    const get = url.startsWith("https:") ? getHttps : getHttp;
    return new Promise((resolve, reject) => {
      get(url, { ca: ca.cert, headers, signal, agent: false }, resolve).on("error", reject);
    });
  }
}
