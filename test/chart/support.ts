import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { runHelm } from "../../runtime/controller/chart/helm.js";
import { objectsIn } from "../../runtime/controller/chart/objects.js";
import { NOTHING } from "../../runtime/controller/chart/random/keep.js";
import { recordIn, recordOf } from "../../runtime/controller/chart/record.js";
import { Renderer } from "../../runtime/controller/chart/renderer.js";

/** Why helm cannot run, if it cannot. */
export const noHelm = spawnSync("helm", ["version"]).error && "helm is not on PATH";

/** A chart with a password, a hook, a cluster-scoped object and the usual ways to inject more. */
export const shopChart = join(import.meta.dirname, "fixtures/shop");

/** Each case runs helm several times, so only CI and the long form have them all. */
export const inFull = Boolean(
  process.env.KUBELOOM_CHART_RUNS ?? process.env.KUBELOOM_CHART_PROJECT,
);
export const firstOrAll = (cases) => (inFull ? cases : cases.slice(0, 1));

/** A chart with these files, or with this one template, for as long as the test runs. */
export function chartOf(files, name = "app") {
  const folder = mkdtempSync(join(tmpdir(), "kubeloom-test-chart-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const all = {
    "Chart.yaml": `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    ...(typeof files === "string" ? { "templates/all.yaml": files } : files),
  };
  for (const [path, content] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

/** The template of a Secret, with a pipeline for each key. */
export const secretOf = (pipelines, name = "a") =>
  `\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: ${name}\ndata:\n` +
  Object.entries(pipelines)
    .map(([key, pipeline]) => `  ${key}: {{ ${pipeline} | toString | b64enc | quote }}\n`)
    .join("");

/** The texts in a Secret of a rendering. */
export function dataOf({ objects }, name = "a") {
  const { data } = objects.find(({ metadata }) => metadata.name === name);
  return Object.fromEntries(Object.entries(data).map(([key, text]) => [key, atob(text)]));
}

const inputOf = (values) => ({ name: "r", namespace: "n", values });

/** What helm itself makes of a chart. */
export const byHelm = async (chart, values = {}) => ({
  objects: objectsIn(await runHelm(chart, inputOf(values))),
});

/** What the operator makes of a chart, as its record holds it. */
export async function release(chart, values = {}, earlier = {}, helm?) {
  const renderer = new Renderer({ chart, kinds: [], helm });
  const rendering = await renderer.render(inputOf(values), async () => ({
    ...NOTHING,
    ...earlier,
  }));
  const { data } = recordOf({ ...rendering, regenerate: "" });
  return recordIn({ data: { release: data } }).release;
}
