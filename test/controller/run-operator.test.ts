import { runOperator } from "kubeloom/controller";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { operator } from "../../examples/mapping/operator.js";
import { credentialFolder } from "../support/loopback.js";

const folder = credentialFolder();
afterAll(folder.remove);
afterEach(() => vi.restoreAllMocks());

async function run(...args) {
  const [out, error, exit] = [
    [process.stdout, "write"],
    [console, "error"],
    [process, "exit"],
  ].map(([object, method]) => vi.spyOn(object, method).mockImplementation(() => true));
  await runOperator(operator, ["--kubeconfig", `${folder.path}/none`, ...args]);
  return {
    out: out.mock.calls.join(),
    error: error.mock.calls.join(),
    code: exit.mock.calls[0]?.[0],
  };
}

test("--print-rbac needs no kubeconfig, and follows the config file", async () => {
  const config = folder.write("config.yaml", "cache: { namespace: shop }");
  const { out, code } = await run("--print-rbac", "--namespace", "ops", "--config", config);
  expect(code).toBeUndefined();
  expect(out).toContain("namespace: shop");
  expect(out).not.toContain("ClusterRole");
});

test.for([
  [["--print-rbac"], "needs --namespace"],
  [["--log-level", "loud"], "one of debug, info, warn, error"],
  [["--leader-elect"], "--leader-elect"],
  [["--config", "missing.yaml"], "Cannot read the config file missing.yaml"],
])("%j ends with code 1 and the reason", async ([args, reason]) => {
  expect(await run(...args)).toMatchObject({ code: 1, error: expect.stringContaining(reason) });
});
