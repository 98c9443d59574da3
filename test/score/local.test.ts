import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "kubeloom";
import { secrets } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test, vi } from "vitest";
import { LocalOperator } from "../../generator/local/operator.js";
import { addWebhook } from "../../generator/scaffold/add.js";
import { init } from "../../generator/scaffold/init.js";
import { edit, order, temporaryFolder } from "../scaffold/support.js";
import { describeWithPlane } from "../support/control-plane.js";
import { fromSource, linkPackages } from "../support/projects.js";

const folder = temporaryFolder();

describeWithPlane("a local operator", {}, (plane) => {
  test("runs under its RBAC with its webhooks, and follows changes to both", async () => {
    const project = join(folder, "shop");
    linkPackages(folder);
    await init(project, { ...order, kubeloom: "1" });
    await addWebhook(project, { kind: "Order", validation: true });
    const lines = [];
    const local = new LocalOperator(project, plane, {
      env: fromSource,
      onLine: (line) => lines.push(line),
    });
    onTestFinished(() => local.close());
    await local.start();
    const resource = await plane.connection.discovery.resourceFor("orders.shop.example.com");
    const orders = plane.connection.client(resource, "default");
    const long = { metadata: { name: "a".repeat(64) }, spec: {} };
    await expect(orders.create(long)).rejects.toThrow("at most 63 characters");
    await orders.create({ metadata: { name: "one" }, spec: {} });
    await orders.waitForReady("one");
    expect(lines).not.toEqual([]);
    const kubeconfig = await plane.kubeconfigFor({
      serviceAccount: "shop",
      namespace: "shop-system",
    });
    const operator = await connect({ kubeconfig });
    onTestFinished(() => operator.close());
    await expect(operator.client(secrets, "default").list()).rejects.toThrow("forbidden");

    writeFileSync(join(project, "src/webhooks/index.ts"), "export {};\n");
    edit(project, "src/controllers/order.ts", (text) =>
      text
        .replace("{ configMaps }", "{ configMaps, secrets }")
        .replace(".onError(", ".owns(secrets)$&"),
    );
    await local.install();
    await local.start();
    await operator.client(secrets, "default").list();
    await vi.waitFor(() => orders.create(long), 10_000);

    edit(project, "src/main.ts", (text) => `throw new Error("No luck");\n${text}`);
    await expect(local.start()).rejects.toThrow(/the operator ended with exit code 1[^]*No luck/);
  });
});
