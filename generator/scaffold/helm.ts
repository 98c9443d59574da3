import { existsSync, readFileSync } from "node:fs";
import { parseManifests } from "../../runtime/manifests/index.js";
import { changedImage, type ImageChange } from "./images.js";
import { layout } from "./layout.js";
import type { Project } from "./project.js";
import { renderFolder } from "./templates.js";
import { requireFree } from "./transaction.js";

interface Container {
  readonly name?: string;
  readonly image?: string;
  readonly env?: { name: string }[];
}

interface DeploymentSpec {
  readonly template?: { readonly spec?: { readonly containers?: Container[] } };
}

/** The chart's Deployment sets these itself. */
const PORTS = ["METRICS_PORT", "HEALTH_PORT"];

/** The values that are named after a field of the Deployment, its pod or its container, as the template has them. */
const DEFAULTS = {
  replicas: "2",
  imagePullSecrets: "[]",
  args: "[]",
  env: "[]",
  envFrom: "[]",
  volumeMounts: "[]",
  volumes: "[]",
  resources: "{}",
  nodeSelector: "{}",
  tolerations: "[]",
  affinity: "{}",
  priorityClassName: '""',
};

/** Writes the files of a chart that are the user's. Its values start as what Kustomize deploys. */
export async function createHelmChart(project: Project, name: string): Promise<void> {
  const read = (file: string): Record<string, unknown>[] => {
    const path = project.path(file);
    return existsSync(path)
      ? parseManifests(readFileSync(path), file).map(({ object }) => object)
      : [];
  };
  const deployment = read(layout.deployment).find(({ kind }) => kind === "Deployment");
  const spec = deployment?.spec as DeploymentSpec | undefined;
  const pod = spec?.template?.spec;
  const container = pod?.containers?.find((each) => each.name === "operator");
  const env = container?.env?.filter((each) => !PORTS.includes(each.name));
  const fields: Record<string, unknown> = { ...spec, ...pod, ...container, env };
  const changes = (read(layout.kustomization)[0]?.images ?? []) as ImageChange[];
  const { repository, tag = "latest", digest } = changedImage(container?.image ?? name, changes);
  const files = renderFolder("helm/chart", {
    "my-operator": name,
    '"my-image"': JSON.stringify(repository),
    '"my-tag"': JSON.stringify(digest ? `${tag}@${digest}` : tag),
    ...Object.fromEntries(
      Object.entries(DEFAULTS)
        .filter(([key]) => fields[key] !== undefined && fields[key] !== null)
        .map(([key, text]) => [`\n${key}: ${text}`, `\n${key}: ${JSON.stringify(fields[key])}`]),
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
