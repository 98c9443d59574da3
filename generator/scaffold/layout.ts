import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError } from "../../runtime/manifests/index.js";

/** Where things are in a project, from its top folder. */
export const layout = {
  operator: "src/operator.ts",
  controllers: "src/controllers",
  webhooks: "src/webhooks",
  types: "apis",
  crds: "config/crds",
  samples: "config/samples",
  manager: "config/manager/kustomization.yaml",
  deployment: "config/manager/deployment.yaml",
  kustomization: "config/default/kustomization.yaml",
  derived: "config/generated",
  chart: "chart",
  releasedCharts: "helm-charts",
} as const;

/** The top folder of the project that a folder is in. */
export function findRoot(start: string): string {
  for (let folder = resolve(start); ; folder = dirname(folder)) {
    if (existsSync(join(folder, layout.operator))) return folder;
    if (existsSync(join(folder, "package.json")) || folder === dirname(folder)) {
      throw new InputError(
        `there is no ${layout.operator} here; run this in a project that \`kubeloom init\` wrote`,
      );
    }
  }
}
