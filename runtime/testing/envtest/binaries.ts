import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { messageOf } from "../../util/errors.js";

/** The paths of a control plane's programs. */
export interface Binaries {
  /** The path of etcd. */
  readonly etcd: string;
  /** The path of kube-apiserver. */
  readonly apiServer: string;
  /** The path of kubectl. */
  readonly kubectl: string;
  /** Absent from the envtest releases. */
  readonly controllerManager: string | undefined;
  /** Absent from the envtest releases. */
  readonly scheduler: string | undefined;
}

const CONDA_VERSION = "1.34.3";
const ENVTEST_VERSION = "1.34.1";
const ENVTEST_INDEX =
  "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

const ADVICE =
  "Set KUBEBUILDER_ASSETS to a folder that holds etcd, kube-apiserver and kubectl, or put " +
  "micromamba on PATH so that they can be installed from conda-forge.";

function programIn(folder: string, name: string): string | undefined {
  const path = resolve(folder, process.platform === "win32" ? `${name}.exe` : name);
  return existsSync(path) ? path : undefined;
}

function binariesIn(folder: string, source: string): Binaries {
  const required = (name: string): string => {
    const path = programIn(folder, name);
    if (path === undefined) throw new Error(`${source} (${folder}) has no ${name}. ${ADVICE}`);
    return path;
  };
  return {
    etcd: required("etcd"),
    apiServer: required("kube-apiserver"),
    // The plane itself runs without it, and a bare name is looked up on PATH.
    kubectl: programIn(folder, "kubectl") ?? "kubectl",
    controllerManager: programIn(folder, "kube-controller-manager"),
    scheduler: programIn(folder, "kube-scheduler"),
  };
}

/**
 * Finds a control plane's programs: in `KUBEBUILDER_ASSETS`, else in kubeloom's cache. An empty
 * cache is filled from conda-forge if micromamba is on PATH, else from the envtest releases.
 */
export async function findBinaries(env: NodeJS.ProcessEnv = process.env): Promise<Binaries> {
  if (env.KUBEBUILDER_ASSETS) return binariesIn(env.KUBEBUILDER_ASSETS, "KUBEBUILDER_ASSETS");

  const cache = resolve(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubeloom");
  const platform = `${process.platform}-${process.arch}`;
  const conda = join(cache, `conda-${CONDA_VERSION}-${platform}`);
  const envtest = join(cache, `envtest-${ENVTEST_VERSION}-${platform}`);
  const cached = [conda, envtest].find((folder) => existsSync(folder));
  if (cached) return binariesIn(cached, "The cache");

  const micromamba = (env.PATH ?? "")
    .split(delimiter)
    .map((folder) => folder && programIn(folder, "micromamba"))
    .find(Boolean);
  const target = micromamba ? conda : envtest;
  try {
    // Loaded here, so that importing this module stays cheap.
    const { fill, installFromConda, installFromReleases } = await import("./install.js");
    await fill(target, async (sandbox) => {
      const folder = micromamba
        ? await installFromConda(sandbox, CONDA_VERSION, micromamba)
        : await installFromReleases(
            sandbox,
            ENVTEST_VERSION,
            env.KUBELOOM_ENVTEST_INDEX || ENVTEST_INDEX,
          );
      binariesIn(folder, "The download");
      return folder;
    });
  } catch (cause) {
    const source = micromamba ? "conda-forge" : "the envtest releases";
    const reason = messageOf(cause);
    throw new Error(`Could not get a control plane from ${source}: ${reason}\n${ADVICE}`, {
      cause,
    });
  }
  return binariesIn(target, "The cache");
}
