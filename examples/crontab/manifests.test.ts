// `npx vitest run examples/crontab/manifests.test.ts --update` rewrites these files.
import { renderRbac } from "kubeloom/controller";
import { renderWebhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { operator } from "./operator.js";
import { webhooks } from "./webhooks.js";

test("the committed RBAC is what the operator declares", async () => {
  const rbac = await renderRbac(operator, { namespace: "crontab" });
  await expect(rbac).toMatchFileSnapshot("manifests/rbac.yaml");
});

test("the committed webhook configurations are what is registered", async () => {
  const { configurations, conversionPatches } = await renderWebhooks(webhooks, {
    name: "crontab",
    service: { namespace: "crontab", name: "crontab" },
    certificate: "crontab/webhook",
  });
  await expect(configurations).toMatchFileSnapshot("manifests/webhooks.yaml");
  await expect(conversionPatches).toMatchFileSnapshot("manifests/conversion.yaml");
});
