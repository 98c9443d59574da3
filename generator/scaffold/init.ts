import { basename, join, resolve } from "node:path";
import { displayPath } from "../sources/inputs.js";
import { type ApiOptions, createApi } from "./api.js";
import { chartFiles, chartSubstitutions, createChartApi } from "./chart/index.js";
import { readChart } from "./chart/source.js";
import { dependencyOn } from "./dependency.js";
import { createHelmChart } from "./helm.js";
import { layout } from "./layout.js";
import { checkNewKind, checkOperatorName, operatorNameFrom } from "./names.js";
import { Project } from "./project.js";
import { shellWord } from "./shell.js";
import { renderFolder } from "./templates.js";
import { requireFree, Transaction } from "./transaction.js";

/** The flags of `kubeloom init`. */
export interface InitOptions extends ApiOptions {
  readonly name?: string | undefined;
  readonly helm?: boolean | undefined;
  /** The folder or archive of a Helm chart, whose values become the kind's `spec`. */
  readonly fromChart?: string | undefined;
  /** A tarball's path, or anything else that npm takes as a dependency. */
  readonly kubeloom?: string | undefined;
}

/** Writes a project with all its generated files, and returns what to tell the user. */
export async function init(folder: string, options: InitOptions): Promise<string> {
  const root = resolve(folder);
  if (!options.crds) checkNewKind(options, options.plural);
  const name = checkOperatorName(options.name ?? operatorNameFrom(basename(root)));
  const chart = options.fromChart === undefined ? undefined : readChart(options.fromChart);

  const dependency = await dependencyOn(options.kubeloom);
  const substitutions = {
    "my-operator": name,
    '"kubeloom": "*"': `"kubeloom": ${JSON.stringify(dependency.specifier)}`,
    ...(chart && chartSubstitutions(chart)),
    ...((options.crds || chart) && {
      [`types: "${layout.types}",\n  crdsOut:`]: "crds:",
    }),
  };
  const files = new Map<string, string | Uint8Array>([
    ...renderFolder("project", substitutions),
    ...dependency.files,
    ...(chart ? chartFiles(chart) : []),
  ]);
  const paths = [...files.keys()].map((file) => join(root, file));
  requireFree(paths, "choose another folder, or extend a project with `kubeloom add`");

  return Transaction.run(async (transaction) => {
    for (const [file, content] of files) transaction.create(join(root, file), content);
    const project = await Project.open(root, transaction);
    if (chart) await createChartApi(project, chart, checkNewKind(options), options.plural);
    else await createApi(project, options, []);
    if (options.helm) await createHelmChart(project, name);
    await project.regenerate();
    return [
      `Wrote the operator ${name} into ${displayPath(root)}.`,
      ...project.notes.map((note) => `note: ${note}`),
      "\nNext:",
      ...(root === process.cwd() ? [] : [`  cd ${shellWord(displayPath(root))}`]),
      "  npm install",
      "  npm test",
    ].join("\n");
  });
}
