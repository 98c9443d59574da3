import { rbacManifests } from "kubeloom/controller";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, test } from "vitest";
import { rulesOf } from "../../generator/dev/rules.js";
import { someRule } from "../../runtime/testing/fake/rbac/rules.js";

test.for([
  [{}, ["a", "b"]],
  [{ namespace: "a" }, ["a"]],
  [{ namespaceSelector: "team=a" }, ["a", "b"]],
])("on the fake, an operator with the cache %j has rights in %j", async ([cache, expected]) => {
  const setup = (manager) => void manager.controller(configMaps).reconcile(() => {});
  const rbac = await rbacManifests({ name: "shop", cache, setup }, { namespace: "home" });
  const rules = rulesOf({ rbac, serviceAccount: "shop", namespace: "home" });
  const isAllowed = (namespace) =>
    someRule(rules, namespace, ({ resources }) => resources.includes("configmaps"));
  expect(["a", "b"].filter(isAllowed)).toEqual(expected);
});
