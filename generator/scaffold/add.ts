import { displayPath } from "../sources/inputs.js";
import { type ApiOptions, createApi } from "./api.js";
import { createHelmChart } from "./helm.js";
import { findRoot } from "./layout.js";
import { loadOperator } from "./manifests/operator.js";
import { Project } from "./project.js";
import { Transaction } from "./transaction.js";
import { createWebhooks, type WebhookOptions } from "./webhook.js";

/** Runs `kubeloom add api` in a project, and returns what to tell the user. */
export function addApi(cwd: string, options: ApiOptions): Promise<string> {
  return extend(cwd, async (project) => createApi(project, options, await project.kinds()));
}

/** Runs `kubeloom add webhook` in a project, and returns what to tell the user. */
export function addWebhook(cwd: string, options: WebhookOptions): Promise<string> {
  return extend(cwd, (project) => createWebhooks(project, options));
}

/** Runs `kubeloom add helm` in a project, and returns what to tell the user. */
export function addHelm(cwd: string): Promise<string> {
  return extend(cwd, async (project) => {
    // The operator imports generated code, which may be stale or missing.
    await project.regenerate();
    await createHelmChart(project, (await loadOperator(project.root)).operator.name);
  });
}

function extend(cwd: string, change: (project: Project) => Promise<void>): Promise<string> {
  return Transaction.run(async (transaction) => {
    const project = await Project.open(findRoot(cwd), transaction);
    await change(project);
    await project.regenerate();
    return [
      ...transaction.created.map((path) => `created  ${displayPath(path)}`),
      ...transaction.edited.map((path) => `extended ${displayPath(path)}`),
      "The generated code and manifests are up to date.",
      ...[...new Set(project.notes)].map((note) => `note: ${note}`),
    ].join("\n");
  });
}
