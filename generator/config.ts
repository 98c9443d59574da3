import type { Connection } from "../runtime/index.js";
import type { ImportExtension } from "./emit/text.js";

/** What to generate, from what and where to. It needs `out` and at least one source. */
export interface Config {
  /** The folder for the generated code. */
  out: string;
  /** CRD files, folders, globs or URLs; `-` is standard input. */
  crds?: string | readonly string[] | undefined;
  /** Saved `/openapi/v3` documents, given in the same ways. */
  openapi?: string | readonly string[] | undefined;
  /** Read a live cluster: the kubeconfig's, or the one that a connection reaches. */
  cluster?: boolean | Connection | undefined;
  /** The kubeconfig file for `cluster`, instead of the usual one. */
  kubeconfig?: string | undefined;
  /** The kubeconfig context for `cluster`, instead of the current one. */
  context?: string | undefined;
  /** A folder of TypeScript types with markers. */
  types?: string | undefined;
  /** The folder for the CRDs that `types` define. */
  crdsOut?: string | undefined;
  /** Only the groups that match these globs. `core` is the core group, and a leading `!` excludes. */
  groups?: string | readonly string[] | undefined;
  /** Accessor names by group, such as `{ "networking.istio.io": "istio" }`. */
  aliases?: Readonly<Record<string, string>> | undefined;
  /** How relative imports end: `js` (the default) for `nodenext`, `ts` for Node's type stripping, `none` for bundlers. */
  importExtension?: ImportExtension | undefined;
}

/** Types the default export of `kubeloom.config.ts`. A list generates several folders. */
export function defineConfig(config: Config): Config;
export function defineConfig(configs: readonly Config[]): readonly Config[];
export function defineConfig(config: Config | readonly Config[]): Config | readonly Config[] {
  return config;
}

/** A setting that takes one value or several, as a list. */
export const listOf = (value: string | readonly string[] | undefined): string[] =>
  [value ?? []].flat();
