import { FakeClientset, schemas } from "kubeloom/kubernetes/fake";
import { FakeServer, startControlPlane } from "kubeloom/testing";
import { expect, test } from "vitest";

test("a misspelt option of a fake is refused", () => {
  const message = /FakeServer has no option "requireNamespace". .* requireNamespaces/;
  expect(() => new FakeServer({ schemas: [schemas], requireNamespace: true })).toThrow(message);
  expect(() => new FakeClientset([], { requireNamespace: true })).toThrow(message);
});

test("a misspelt option of a control plane is refused", async () => {
  await expect(startControlPlane({ crd: ["apis"] })).rejects.toThrow(
    'startControlPlane has no option "crd"',
  );
});
