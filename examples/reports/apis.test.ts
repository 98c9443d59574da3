import { apiServiceManifests, memoryStorage } from "kubeloom/apiserver";
import { loadManifests } from "kubeloom/manifests";
import { FakeServer } from "kubeloom/testing";
import { expect, test } from "vitest";
import { scanReports } from "../../generated/reports/reports.example.com/v1/index.js";
import { reportApis } from "./apis.js";

const open = () =>
  new FakeServer({ schemas: [], apis: reportApis(memoryStorage()) })
    .connect()
    .client(scanReports, "default");

test("the sample is accepted, found by its image, and stays a report of that image", async () => {
  const reports = open();
  await reports.create((await loadManifests("examples/reports/sample.yaml"))[0]);
  const clean = { metadata: { name: "db" }, spec: { image: "db:1", scanner: "other" } };
  expect((await reports.create(clean)).spec.findings).toEqual([]);
  const { items } = await reports.list({ fieldSelector: { "spec.image": "web:1.4.0" } });
  expect(items).toMatchObject([{ spec: { findings: [{ severity: "High" }] } }]);
  await expect(reports.patch("web", { spec: { image: "db:1" } })).rejects.toThrow("spec.image");
});

test("the committed APIService and roles are those of the API", async () => {
  const items = apiServiceManifests(reportApis(memoryStorage()), {
    name: "reports",
    service: { namespace: "reports", name: "reports" },
    certificate: "reports/serving",
  });
  expect(await loadManifests("examples/reports/manifests/api-service.yaml")).toEqual(items);
});
