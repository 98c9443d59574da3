import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { dump } from "js-yaml";
import { startControlPlane } from "../../runtime/testing/envtest/control-plane.js";
import { bundle } from "../support/bundle.js";
import { median, printIfMain, type Row } from "./report.js";

const ROUNDS = new Map([
  [10, 9],
  [2000, 3],
]);

/** Five objects of an application. */
function application(index: number): object[] {
  const name = `app-${index}`;
  const labels = { app: name };
  const envFrom = [{ configMapRef: { name } }, { secretRef: { name } }];
  const pod = { serviceAccountName: name, containers: [{ name, image: "app:1", envFrom }] };
  const template = { metadata: { labels }, spec: pod };
  return [
    ["apps/v1", "Deployment", { spec: { selector: { matchLabels: labels }, template } }] as const,
    [
      "v1",
      "Service",
      { spec: { clusterIP: "None", selector: labels, ports: [{ port: 80 }] } },
    ] as const,
    ["v1", "ConfigMap", { data: { "app.conf": "setting = value\n".repeat(20) } }] as const,
    ["v1", "Secret", { stringData: { password: name } }] as const,
    ["v1", "ServiceAccount", {}] as const,
  ].map(([apiVersion, kind, rest]) => ({ apiVersion, kind, metadata: { name, labels }, ...rest }));
}

/** A deploy script beside `kubectl apply --server-side`, as whole processes that take turns. */
export async function benchmark(): Promise<Row[]> {
  await using plane = await startControlPlane();
  const script = await bundle("test/bench/subjects/deploy.ts");
  const { kubeconfigPath, binaries } = plane;
  const file = join(script.folder, "objects.yaml");
  const kubectlFlags = [`--kubeconfig=${kubeconfigPath}`, `--cache-dir=${script.folder}/cache`];
  const run = promisify(execFile);
  const tools = {
    ours: (namespace: string) =>
      run(process.execPath, [script.path, kubeconfigPath, namespace, file]),
    kubectl: (namespace: string) =>
      run(binaries.kubectl!, [
        ...kubectlFlags,
        "apply",
        "--server-side",
        "-n",
        namespace,
        "-f",
        file,
      ]),
  };

  const rows: Row[] = [];
  try {
    for (const [count, rounds] of ROUNDS) {
      const objects = Array.from({ length: count / 5 }, (_, index) => application(index)).flat();
      await writeFile(file, objects.map((each) => dump(each, { noRefs: true })).join("---\n"));
      const times = new Map<string, number[]>();
      for (let round = 0; round < rounds; round++) {
        for (const [tool, apply] of Object.entries(tools)) {
          const name = `${tool}-${count}-${round}`;
          await plane.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
          for (const state of ["new", "unchanged"]) {
            const start = performance.now();
            await apply(name);
            const key = `${tool} ${state}`;
            times.set(key, [...(times.get(key) ?? []), performance.now() - start]);
          }
        }
      }
      for (const state of ["new", "unchanged"]) {
        rows.push({
          work: `Apply ${count.toLocaleString("en")} ${state} objects`,
          unit: "ms",
          ours: median(times.get(`ours ${state}`)!),
          against: { name: "kubectl", value: median(times.get(`kubectl ${state}`)!) },
        });
      }
    }
  } finally {
    await script.remove();
  }
  return rows;
}

await printIfMain(import.meta.filename, benchmark);
