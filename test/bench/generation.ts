// Generating, and compiling against the output, beside the peers. The rows on real CRDs need a
// corpus: a folder of PROJECT/crds/, named by KUBELOOM_CORPUS.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { dump } from "js-yaml";
import { globSync } from "tinyglobby";
import { parseManifests } from "../../runtime/manifests/index.js";
import { startControlPlane } from "../../runtime/testing/index.js";
import { root, scratchFolder } from "../support/paths.js";
import { median, printIfMain, type Row } from "./report.js";

const runs = 5;
const corpus = process.env.KUBELOOM_CORPUS ?? join(root, "../shared/corpus");
const peers = join(root, "test/bench/peers/node_modules");
const compilers = { "5.9": "typescript", latest: "typescript-latest" };

/** The wall time of one fresh Node process, and its processor time with that of its children. */
function measure(args: string[], cwd: string): { wall: number; cpu: number } {
  const start = performance.now();
  const env = { ...process.env, KUBECONFIG: join(cwd, "no-kubeconfig") };
  const { status, stdout, stderr } = spawnSync(
    "bash",
    ["-c", 'TIMEFORMAT="%U %S"; time "$@"', "-", process.execPath, ...args],
    {
      cwd,
      env: { ...env, LC_ALL: "C" },
      encoding: "utf8",
    },
  );
  if (status !== 0) throw new Error(`${args.join(" ")} failed:\n${stdout}${stderr}`);
  const [user, system] = stderr.trim().split(/\s/).slice(-2).map(Number);
  return { wall: performance.now() - start, cpu: 1000 * (user + system) };
}

const time = (args: string[], cwd: string): number => measure(args, cwd).wall;

/** The median time of each job. They take turns, so that a busy spell hits all alike. */
function race<Name extends string>(
  jobs: Record<Name, () => number>,
  count = runs,
): Record<Name, number> {
  const entries = Object.entries<() => number>(jobs);
  const rounds = Array.from({ length: count }, () => entries.map(([, job]) => job()));
  return Object.fromEntries(
    entries.map(([name], i) => [name, median(rounds.map((round) => round[i]!))]),
  ) as Record<Name, number>;
}

const bytesOf = (pattern: string, cwd: string): number =>
  globSync(pattern, { cwd, absolute: true }).reduce((sum, file) => sum + fs.statSync(file).size, 0);

/** A project that has the package, built as it is published. */
class Project {
  readonly cli: string;
  readonly path: string;

  constructor(path: string) {
    this.path = path;
    const installed = join(path, "node_modules/kubeloom");
    fs.mkdirSync(installed, { recursive: true });
    fs.writeFileSync(join(path, "package.json"), '{ "type": "module" }');
    fs.copyFileSync(join(root, "package.json"), join(installed, "package.json"));
    time(
      [
        "node_modules/typescript-latest/bin/tsc",
        "-p",
        "tsconfig.build.json",
        "--noCheck",
        "--outDir",
        join(installed, "dist"),
      ],
      root,
    );
    this.cli = join(installed, "dist/generator/cli/main.js");
  }

  /** Times a command that writes into an empty folder, with nothing cached. */
  fresh(folder: string, args: string[]): number {
    fs.rmSync(join(this.path, folder), { recursive: true, force: true });
    fs.rmSync(join(this.path, "node_modules/.cache"), { recursive: true, force: true });
    fs.mkdirSync(join(this.path, folder));
    const ms = time(args, this.path);
    // One of the peers exits with 0 when it fails.
    if (fs.readdirSync(join(this.path, folder)).length === 0)
      throw new Error(`${folder} wrote nothing`);
    return ms;
  }

  ours(...source: string[]): number {
    return this.fresh("ours", [this.cli, "generate", ...source, "--out", "ours"]);
  }

  cdk8s(file: string): number {
    const flags = ["--language=typescript", "--no-save", "--no-check-upgrade", "--output=cdk8s"];
    return this.fresh("cdk8s", [join(peers, ".bin/cdk8s"), "import", file, ...flags]);
  }

  fluent(file: string): number {
    return this.fresh("fluent", [
      join(peers, ".bin/kubernetes-fluent-client"),
      "crd",
      file,
      "fluent",
    ]);
  }

  /** Joins files into one, as the peers take one file a run, and no empty document. */
  bundle(name: string, texts: string[]): string {
    fs.writeFileSync(
      join(this.path, name),
      texts
        .flatMap((text) => text.split(/^---$/m))
        .filter((text) => /^\w/m.test(text))
        .join("\n---\n"),
    );
    return name;
  }
}

const crdsOf = (project: string): string[] =>
  globSync(`${project}/crds/*.yaml`, { cwd: corpus, absolute: true, ignore: "legacy-*/**" })
    .sort()
    .map((file) => fs.readFileSync(file, "utf8"));

async function corpusRows(project: Project): Promise<Row[]> {
  const one = project.bundle("prometheus.yaml", crdsOf("prometheus-operator"));
  const small = race({
    ours: () => project.ours("--crds", one),
    check: () =>
      time([project.cli, "generate", "--crds", one, "--out", "ours", "--check"], project.path),
    cdk8s: () => project.cdk8s(one),
    fluent: () => project.fluent(one),
  });
  const bytes = {
    ours: bytesOf("ours/*/*/{types,index}.ts", project.path),
    fluent: bytesOf("fluent/*.ts", project.path),
  };
  const rerun = await watchTime(project, one);

  const all = project.bundle("all.yaml", crdsOf("*"));
  const large = race({ ours: () => project.ours("--crds", all), cdk8s: () => project.cdk8s(all) });
  const crds = parseManifests(fs.readFileSync(join(project.path, all)), all).map(
    ({ object }) => object,
  );
  const copies = Array.from({ length: 10 }, (_, copy) => {
    const renamed = crds.map((crd) => {
      const spec = crd.spec as { group: string };
      return dump(
        { ...crd, spec: { ...spec, group: `copy${copy}-${spec.group}` } },
        { lineWidth: -1 },
      );
    });
    return project.bundle(`copy-${copy}.yaml`, renamed);
  });
  const tenfold = race({ ours: () => project.ours("--crds", ...copies) }, 3);

  const work = "Generate prometheus-operator";
  const fluent = "kubernetes-fluent-client";
  return [
    {
      work,
      unit: "ms",
      ours: small.ours,
      against: { name: "cdk8s", value: small.cdk8s },
      target: { atMost: 1 },
    },
    {
      work,
      unit: "ms",
      ours: small.ours,
      against: { name: fluent, value: small.fluent },
      target: { atMost: 0.5 },
    },
    {
      work: `${work}: types and clients`,
      unit: "kB",
      ours: bytes.ours / 1000,
      against: { name: fluent, value: bytes.fluent / 1000 },
      target: { atMost: 0.35 },
    },
    { work: `${work}: --check`, unit: "ms", ours: small.check },
    { work: `${work}: --watch, from a save to new output`, unit: "ms", ours: rerun },
    {
      work: "Generate the whole corpus",
      unit: "ms",
      ours: large.ours,
      against: { name: "cdk8s", value: large.cdk8s },
      target: { atMost: 0.5 },
    },
    {
      work: "Generate ten times the corpus",
      unit: "ms",
      ours: tenfold.ours,
      against: { name: "the corpus once", value: large.ours },
      target: { atMost: 10 },
    },
  ];
}

async function watchTime(project: Project, file: string): Promise<number> {
  const path = join(project.path, file);
  const args = [project.cli, "generate", "--crds", file, "--out", "ours", "--watch"];
  const child = spawn(process.execPath, args, {
    cwd: project.path,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const summaries = createInterface(child.stdout)[Symbol.asyncIterator]();
  const text = fs.readFileSync(path, "utf8");
  const times: number[] = [];
  try {
    await summaries.next();
    for (let run = 0; run < runs; run++) {
      const start = performance.now();
      fs.writeFileSync(path, text.replace("kind: Probe\n", `kind: Probe${run}\n`));
      await summaries.next();
      times.push(performance.now() - start);
    }
  } finally {
    child.kill();
    await once(child, "exit");
  }
  return median(times);
}

async function ownRows(project: Project): Promise<Row[]> {
  const small = race({ ours: () => project.ours("--crds", join(root, "apis/port-rule")) });
  const plane = await startControlPlane();
  try {
    const cluster = race({
      ours: () => project.ours("--cluster", "--kubeconfig", plane.kubeconfigPath),
    });
    return [
      { work: "Generate one small CRD", unit: "ms", ours: small.ours },
      { work: "Generate the built-ins from a cluster", unit: "ms", ours: cluster.ours },
    ];
  } finally {
    await plane.stop();
  }
}

const deployment = `{
  metadata: { name: "web" },
  spec: {
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "web", image: "web" }] } },
  },
}`;

const programs = {
  empty: "console.log(process.pid);",
  ours: `import { connect } from "kubeloom";
    import { Clientset, SharedInformerFactory } from "kubeloom/kubernetes";
    const connection = await connect();
    const clientset = new Clientset(connection);
    const pods = await clientset.coreV1.pods("default").list();
    console.log(pods.items.map((pod) => pod.spec?.nodeName));
    await clientset.appsV1.deployments("default").create(${deployment});
    const { informer } = new SharedInformerFactory(connection).core.v1.pods();
    informer.addEventHandler({ onAdd: (pod) => console.log(pod.status?.phase) });`,
  peer: `import { AppsV1Api, CoreV1Api, KubeConfig, makeInformer } from "@kubernetes/client-node";
    const config = new KubeConfig();
    const core = config.makeApiClient(CoreV1Api);
    const pods = await core.listNamespacedPod({ namespace: "default" });
    console.log(pods.items.map((pod) => pod.spec?.nodeName));
    await config.makeApiClient(AppsV1Api).createNamespacedDeployment({ namespace: "default", body: ${deployment} });
    const informer = makeInformer(config, "/api/v1/pods", () => core.listPodForAllNamespaces());
    informer.on("add", (pod) => console.log(pod.status?.phase));`,
};

function compilerRows({ path }: Project): Row[] {
  fs.symlinkSync(join(peers, "@kubernetes"), join(path, "node_modules/@kubernetes"));
  const compilerOptions = {
    module: "nodenext",
    target: "es2023",
    lib: ["es2023"],
    types: ["node"],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  };
  for (const [name, source] of Object.entries(programs)) {
    fs.writeFileSync(join(path, `${name}.ts`), source);
    fs.writeFileSync(
      join(path, `${name}.json`),
      JSON.stringify({ compilerOptions, files: [`${name}.ts`] }),
    );
  }
  return Object.entries(compilers).map(([version, name]) => {
    const job = (program: string) => () =>
      measure([join(root, "node_modules", name, "bin/tsc"), "-p", `${program}.json`], path).cpu;
    const { empty, ours, peer } = race(
      { empty: job("empty"), ours: job("ours"), peer: job("peer") },
      9,
    );
    return {
      work: `tsc ${version} on a small program, beyond an empty one: CPU`,
      unit: "ms",
      ours: ours - empty,
      against: { name: "client-node", value: peer - empty },
      target: { atMost: 0.5 },
    };
  });
}

export default async function generation(): Promise<Row[]> {
  const scratch = scratchFolder();
  try {
    const project = new Project(scratch.path);
    const hasCorpus = fs.existsSync(corpus);
    if (!hasCorpus) console.warn("Set KUBELOOM_CORPUS to time generation on real CRDs.");
    return [
      ...(hasCorpus ? await corpusRows(project) : []),
      ...(await ownRows(project)),
      ...compilerRows(project),
    ];
  } finally {
    scratch.remove();
  }
}

await printIfMain(import.meta.filename, generation);
