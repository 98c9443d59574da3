// Serves the reports from memory behind a control plane of its own, until Ctrl-C.
import { once } from "node:events";
import { join } from "node:path";
import { memoryStorage } from "kubeloom/apiserver";
import { shutdownSignal } from "kubeloom/controller";
import { startControlPlane } from "kubeloom/testing";
import { KIND, reportApis } from "./apis.js";

const signal = shutdownSignal();
const plane = await startControlPlane({ apis: reportApis(memoryStorage()) });
try {
  await plane.apply(join(import.meta.dirname, "sample.yaml"));
  const kubectl = `${plane.binaries.kubectl} --kubeconfig ${plane.kubeconfigPath}`;
  console.log(`Try: ${kubectl} get ${KIND}`);
  if (!signal.aborted) await once(signal, "abort");
} finally {
  await plane.stop();
}
