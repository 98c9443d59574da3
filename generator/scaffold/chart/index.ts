import { ChartError } from "../../../runtime/controller/chart/errors.js";
import { withDependencies } from "../../../runtime/controller/chart/files.js";
import { runHelm } from "../../../runtime/controller/chart/helm.js";
import { objectsIn } from "../../../runtime/controller/chart/objects.js";
import type { PolicyRule } from "../../../runtime/controller/rbac/permissions.js";
import { InputError } from "../../../runtime/manifests/index.js";
import type { UnknownObject } from "../../../runtime/meta/object.js";
import { readiness } from "../../../runtime/meta/readiness.js";
import { apiVersionOf } from "../../../runtime/meta/resource.js";
import { pluralOf } from "../../markers/crd.js";
import { createFor, register, stemOf } from "../kind-files.js";
import { layout } from "../layout.js";
import { yamlOf } from "../manifests/yaml.js";
import type { KindName } from "../names.js";
import type { Project } from "../project.js";
import { render, type Substitutions } from "../templates.js";
import { crdOf } from "./crd.js";
import { type ChartKinds, kindsOf } from "./kinds.js";
import type { ChartSource } from "./source.js";

/** Where a project keeps its chart. */
const folderOf = (chart: ChartSource): string => `${layout.releasedCharts}/${chart.name}`;

/** The chart's copy in a project. A formatter would take its templates for YAML, and break them. */
export function chartFiles(chart: ChartSource): [path: string, content: string | Buffer][] {
  const copies = [...chart.files].map(([file, bytes]): [string, Buffer] => [
    `${folderOf(chart)}/${file}`,
    bytes,
  ]);
  return [...copies, [".prettierignore", `${layout.releasedCharts}/\n`]];
}

/** The end of the Deployment. The rest of its file system is read-only. */
const SCRATCH_VOLUME = `\
          # Helm renders a copy of the chart from here.
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
`;

/** What differs in the templates of a project that runs a chart. */
export function chartSubstitutions(chart: ChartSource): Substitutions {
  const folder = layout.releasedCharts;
  return {
    "FROM node:24 AS build\n": `${render("chart/Dockerfile")}\nFROM node:24 AS build\n`,
    "USER 65532": `COPY --from=helm /helm /usr/local/bin/helm\nCOPY ${folder} /${folder}\nWORKDIR /\nUSER 65532`,
    // Two runs of helm at their limit fit beside the operator.
    "memory: 512Mi }\n": `memory: 1280Mi }\n${SCRATCH_VOLUME}`,
    "## Extend it": `${render("chart/README.md", { "my-chart": folderOf(chart) })}\n## Extend it`,
  };
}

/** Writes the CRD, the controller, its test and a sample for a chart that the project holds. */
export async function createChartApi(
  project: Project,
  chart: ChartSource,
  name: KindName,
  plural = pluralOf(name.kind.toLowerCase()),
): Promise<void> {
  const { notes } = project;
  const folder = folderOf(chart);
  await project.create(
    `${layout.crds}/${name.group}_${plural}.yaml`,
    yamlOf([crdOf(chart, name, plural)]),
  );
  const resource = (await project.kinds())[0]!;
  const files = [...withDependencies(chart.files)];
  const rendered = await renderDefaults(project.path(folder));
  const objects = rendered instanceof ChartError ? [] : rendered;
  const kinds = await kindsOf(files, objects);
  const stem = stemOf(name, []);
  const file = `${layout.controllers}/${stem}`;

  const needed = objects.find((each) => kinds.custom.some(({ kind }) => kind === each.kind));
  const obstacle =
    rendered instanceof ChartError
      ? `the chart does not render without values (${rendered.message})`
      : needed && `the chart needs the CRD of ${needed.kind}`;
  const awaited = objects.find(
    (each) => !kinds.clusterScoped.includes(each.kind) && needsCluster(each),
  );
  await createFor(project, resource, `${file}.ts`, "chart/controller.ts", {
    'import { deployments } from "kubeloom/kubernetes/apps/v1";\n': importsOf(kinds),
    "    kinds: [deployments],\n": optionsOf(kinds, grantsOf(objects)),
    "my-chart": folder,
  });
  await createFor(project, resource, `${file}.test.ts`, "chart/controller.test.ts", {
    ...(awaited && {
      "becomes Ready": `waits for its ${awaited.kind}`,
      'status: "True"': `reason: "Progressing", message: expect.stringContaining("${awaited.kind} ")`,
    }),
    ...(obstacle && {
      "test(": "// Give the chart what it needs, then remove `.skip`.\ntest.skip(",
    }),
  });
  register(project, "controllers", stem);
  const sample = { apiVersion: apiVersionOf(name), kind: name.kind, metadata: { name: "sample" } };
  const values = `# The chart's values. ${folder}/values.yaml lists them, with their defaults.\nspec: {}\n`;
  const path = `${layout.samples}/${obstacle || awaited ? "drafts/" : ""}${stem}.yaml`;
  await project.create(path, yamlOf([sample]) + values);

  if (obstacle) notes.push(`${file}.test.ts is skipped and ${path} is a draft, as ${obstacle}`);
  else if (awaited)
    notes.push(`${path} is a draft, as its ${awaited.kind} becomes ready only in a whole cluster`);
  if (kinds.clusterScoped.length > 0)
    notes.push(
      `these kinds are cluster-scoped and skipped, so install such objects yourself: ${kinds.clusterScoped.join(", ")}`,
    );
  if (kinds.unclear.length > 0)
    notes.push(
      `values decide the kinds in ${kinds.unclear.join(", ")}; add any that you need to ${file}.ts`,
    );
  if (files.some(([path]) => /(^|\/)crds\//.test(path)))
    notes.push(`the chart's CRDs are not installed; \`helm show crds ${folder}\` prints them`);
  const hooks = files.filter(([, bytes]) =>
    /helm\.sh\/hook["']?: *["']?(pre|post)-/.test(bytes.toString()),
  );
  const templates = hooks.map(([path]) => path).filter((path) => path.includes("templates/"));
  if (templates.length > 0)
    notes.push(`hooks are not run, and these have some: ${templates.join(", ")}`);
}

/** A chart may need values, but no value can make up for a missing helm or dependency. */
async function renderDefaults(chart: string): Promise<UnknownObject[] | ChartError> {
  try {
    return objectsIn(await runHelm(chart, { name: "sample", namespace: "default", values: {} }));
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    if (error.isPassing || /missing in charts|library charts|parse error at/.test(error.message))
      throw new InputError(error.message);
    return error;
  }
}

/** Whether an object waits for a controller that tests do not simulate. */
function needsCluster(object: UnknownObject): boolean {
  const isSimulated = ["Deployment", "StatefulSet", "DaemonSet", "Job"].includes(object.kind);
  const stored = { ...object, metadata: { ...object.metadata, generation: 1 } };
  return !isSimulated && readiness(stored).state !== "Ready";
}

function importsOf({ builtIn }: ChartKinds): string {
  const modules = [...new Set(builtIn.map(({ module }) => module))].sort();
  const namesIn = (module: string): string =>
    builtIn
      .filter((each) => each.module === module)
      .map((each) => each.exported)
      .join(", ");
  return modules.map((module) => `import { ${namesIn(module)} } from "${module}";\n`).join("");
}

function optionsOf(
  { builtIn, custom, clusterScoped }: ChartKinds,
  grants: readonly PolicyRule[],
): string {
  const option = (name: string, list: readonly unknown[], comment: string): string =>
    list.length > 0 ? `// ${comment}\n${name}: ${JSON.stringify(list)},\n` : "";
  return [
    `kinds: [${builtIn.map(({ exported }) => exported).join(", ")}],\n`,
    option("optionalKinds", custom, "It may hold these too, where their CRDs are installed."),
    option(
      "skip",
      clusterScoped,
      "These are cluster-scoped. They are left out, for an administrator to install.",
    ),
    option(
      "grants",
      grants,
      "What the chart's Roles allow. The operator can give only rights that it has.",
    ),
  ].join("");
}

/** A rule's `resourceNames` are left out, as they depend on the release's name. */
function grantsOf(objects: readonly UnknownObject[]): PolicyRule[] {
  const roles = objects.filter(
    ({ apiVersion, kind }) => kind === "Role" && apiVersion.startsWith("rbac."),
  );
  const rules = roles.flatMap(({ rules = [] }) => rules as Partial<PolicyRule>[]);
  return rules.map(({ apiGroups = [], resources = [], verbs = [] }) => ({
    apiGroups,
    resources,
    verbs,
  }));
}
