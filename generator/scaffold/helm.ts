import { existsSync, readFileSync } from "node:fs";
import { parseManifests } from "../../runtime/manifests/index.js";
import { layout } from "./layout.js";
import type { Project } from "./project.js";
import { renderFolder } from "./templates.js";
import { requireFree } from "./transaction.js";

interface Pod {
  readonly volumes?: object[];
  readonly containers?: {
    readonly args?: string[];
    readonly env?: { name: string }[];
    readonly envFrom?: object[];
    readonly volumeMounts?: object[];
    readonly resources?: object;
  }[];
}

/** The chart's Deployment sets these itself. */
const PORTS = ["METRICS_PORT", "HEALTH_PORT"];

/** Writes the files of a chart that are the user's. Its values start as what Kustomize deploys. */
export async function createHelmChart(project: Project, name: string): Promise<void> {
  const read = (file: string): Record<string, unknown> | undefined => {
    const path = project.path(file);
    return existsSync(path) ? parseManifests(readFileSync(path), file)[0]?.object : undefined;
  };
  const spec = read(layout.deployment)?.spec as { template?: { spec?: Pod } } | undefined;
  const { volumes, containers = [] } = spec?.template?.spec ?? {};
  const { args, env, envFrom, volumeMounts, resources = {} } = containers[0] ?? {};
  const [image] = (read(layout.kustomization)?.images ?? []) as Record<string, string>[];
  const own = env?.filter((each) => !PORTS.includes(each.name));
  const lists = Object.entries({ args, env: own, envFrom, volumeMounts, volumes });
  const files = renderFolder("helm/chart", {
    "my-operator": name,
    '"my-image"': JSON.stringify(image?.newName ?? name),
    '"my-tag"': JSON.stringify(String(image?.newTag ?? "0.1.0")),
    "\nresources: {}": `\nresources: ${JSON.stringify(resources)}`,
    ...Object.fromEntries(
      lists.map(([key, list = []]) => [`\n${key}: []`, `\n${key}: ${JSON.stringify(list)}`]),
    ),
  });
  const paths = [...files.keys()].map((file) => project.path(`${layout.chart}/${file}`));
  requireFree(paths, `to write the chart afresh, move ${layout.chart}/ away first`);
  for (const [file, text] of files) {
    const path = `${layout.chart}/${file}`;
    if (file === "values.yaml") await project.create(path, text);
    else project.createUnformatted(path, text);
  }
}
