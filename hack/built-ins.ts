// Generates kubeloom/kubernetes from a test control plane. hack/update-codegen runs it.
import { runGenerate } from "../generator/cli/run-generate.js";
import { startControlPlane } from "../runtime/testing/envtest/control-plane.js";

const release = "v1.34.";

// By default a server serves the stable versions only.
const plane = await startControlPlane();
try {
  const { connection } = plane;
  const { gitVersion } = await connection.discovery.version();
  if (!gitVersion.startsWith(release)) {
    throw new Error(
      `The built-ins come from Kubernetes ${release}x, but this server is ${gitVersion}`,
    );
  }
  await runGenerate({
    cluster: connection,
    out: "generated/kubernetes",
    check: process.argv.includes("--check"),
  });
} finally {
  await plane.stop();
}
