import { FakeClientset } from "kubeloom/kubernetes/fake";
import { expect, test } from "vitest";

const stub = (kind, apiVersion, spec) => ({ apiVersion, kind, metadata: { name: "a" }, spec });

test("a seed may leave out what a create needs, and can still be changed", async () => {
  const { appsV1, batchV1, coreV1 } = new FakeClientset([
    stub("Pod", "v1"),
    stub("Deployment", "apps/v1", { selector: {}, template: {} }),
    stub("Job", "batch/v1"),
  ]);
  for (const client of [
    coreV1.pods("default"),
    appsV1.deployments("default"),
    batchV1.jobs("default"),
  ]) {
    const { metadata } = await client.patch("a", { metadata: { labels: { a: "b" } } });
    expect(metadata).toMatchObject({ labels: { a: "b" }, generation: 1 });
  }
  await expect(
    appsV1.deployments("default").patch("a", { spec: { replicas: -1 } }),
  ).rejects.toMatchObject({
    status: { details: { causes: [{ field: "spec.replicas" }] } },
  });
});

test("what a seed states must be valid", () => {
  const pod = stub("Pod", "v1", { containers: [{ name: "Web" }] });
  expect(() => new FakeClientset([pod])).toThrow("spec.containers[0].name");
});
