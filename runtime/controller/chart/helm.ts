import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { devNull } from "node:os";
import { resolve } from "node:path";
import { encodeApply } from "../../meta/encode.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { ChartError, redact } from "./errors.js";
import type { HelmOptions } from "./options.js";

/** All that a rendering depends on, beside the chart. */
export interface HelmInput {
  readonly name: string;
  readonly namespace: string;
  readonly values: unknown;
  readonly kubeVersion?: string;
  readonly apiVersions?: readonly string[];
}

const MIB = 2 ** 20;
const MAX_ERROR_LENGTH = 65_536;
const MEMORY_CHECK_MS = 25;

/** What `helm template` prints, without hooks, tests and `crds/`. Throws `ChartError`. */
export async function runHelm(
  chart: string,
  input: HelmInput,
  options: HelmOptions = {},
  signal?: AbortSignal,
): Promise<Buffer> {
  const { command = "helm", timeoutMs = 30_000 } = options;
  const { maxOutputBytes = 16 * MIB, maxMemoryBytes = 384 * MIB } = options;
  const values = encodeApply(input.values);
  const child = spawn(command, argumentsFor(chart, input), {
    // Helm inherits nothing, so it finds no cluster, credential, plugin or proxy.
    env: {
      PATH: process.env.PATH,
      HOME: "/nonexistent",
      KUBECONFIG: devNull,
      HELM_NO_PLUGINS: "1",
    },
    killSignal: "SIGKILL",
    signal,
  });

  let exceeded: ChartError | undefined;
  const stop = (what: string, isPassing = false): void => {
    exceeded ??= new ChartError("RenderFailed", `helm was stopped: it ${what}`, { isPassing });
    child.kill("SIGKILL");
  };
  const timer = setTimeout(() => stop(`took more than ${timeoutMs} ms`, true), timeoutMs);
  const gauge = setInterval(async () => {
    if ((await memoryOf(child.pid)) > maxMemoryBytes)
      stop(`used more than ${maxMemoryBytes} bytes of memory`);
  }, MEMORY_CHECK_MS);

  const output: Buffer[] = [];
  let [size, complaint] = [0, ""];
  child.stdout.on("data", (chunk: Buffer) => {
    if ((size += chunk.length) <= maxOutputBytes) output.push(chunk);
    else stop(`wrote more than ${maxOutputBytes} bytes`);
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    if (complaint.length < MAX_ERROR_LENGTH) complaint += text;
  });
  // If helm ends before it has read its values, its own error says why.
  child.stdin.on("error", () => {}).end(values);

  const [code] = await once(child, "close")
    .catch((error: unknown) => {
      signal?.throwIfAborted();
      const why =
        codeOf(error) === "ENOENT" ? "it is not installed, or not on PATH" : messageOf(error);
      throw new ChartError("RenderFailed", `Cannot run ${command}: ${why}`, { isPassing: true });
    })
    .finally(() => {
      clearTimeout(timer);
      clearInterval(gauge);
    });
  if (exceeded) throw exceeded;
  if (code === 0) return Buffer.concat(output);
  const message = `helm failed: ${redact(errorIn(complaint), input.values) || (child.signalCode ?? code)}`;
  throw new ChartError("RenderFailed", message, { isPassing: code === null });
}

/** Values go through standard input. No argument holds one. */
function argumentsFor(chart: string, input: HelmInput): string[] {
  const { name, namespace, kubeVersion, apiVersions = [] } = input;
  return [
    ..."template --no-hooks --skip-tests --values=-".split(" "),
    `--namespace=${namespace}`,
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((each) => `--api-versions=${each}`),
    "--",
    name,
    // A relative path that is missing would be taken for a chart in a repository.
    resolve(chart),
  ];
}

/** Leaves out helm's warnings, which quote values, and a last line that may be cut within one. */
function errorIn(complaint: string): string {
  const lines = complaint.slice(0, complaint.lastIndexOf("\n") + 1);
  const start = Math.max(lines.search(/^Error: /m), 0);
  return lines
    .slice(start)
    .replace(/^Error: |Use --debug flag.*/g, "")
    .trim();
}

/** Zero once the process has ended, and on other systems than Linux. */
async function memoryOf(pid: number | undefined): Promise<number> {
  const status = await readFile(`/proc/${pid}/status`, "utf8").catch(() => "");
  return Number(/^RssAnon:\s*(\d+) kB/m.exec(status)?.[1] ?? 0) * 1024;
}
