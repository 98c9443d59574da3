// test/conformance/rbac.test.ts holds the decisions and their words to a real apiserver.
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { Webhooks } from "kubeloom/webhook";
import { expect, test } from "vitest";
import { configMap, start } from "./support.js";

const all = { apiGroups: ["*"], resources: ["*"], verbs: ["*"] };

test("no rules allow nothing, even where a reactor would answer, and the refusal is recorded", async () => {
  const { server } = start();
  server.always({}).reply(configMap("a"));
  const maps = server.connect({ rules: [] }).client(configMaps, "default");
  await expect(maps.get("a")).rejects.toMatchObject({ reason: "Forbidden" });
  expect(server.actions).toMatchObject([{ verb: "get", code: 403 }]);
});

test("webhooks see the user", async () => {
  const users = [];
  const webhooks = new Webhooks().validate(configMaps, (_, { request }) => {
    users.push(request.userInfo);
  });
  const connection = start({ webhooks }).server.connect({ user: "ada", rules: [all] });
  await connection.client(configMaps, "default").create(configMap("a"));
  expect(users).toEqual([{ username: "ada", groups: ["system:authenticated"] }]);
});

test.for([
  [all, "rules must be a list"],
  [[{ ...all, verb: ["get"] }], 'rules[0] has no option "verb"'],
  [[{ ...all, verbs: "get" }], "rules[0].verbs must be a list of strings"],
  [[all, { rules: [{ verbs: ["get"] }] }], "rules[1].rules[0] needs at least one of apiGroups"],
])("faulty rules are refused: %#", ([rules, message]) => {
  expect(() => start().server.connect({ rules })).toThrow(message);
});
