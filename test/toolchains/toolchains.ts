/** One row of the table in docs/toolchains.md. */
export interface Toolchain {
  /** In it, `VERSION` stands for what `version` prints, as far as its second number. */
  readonly name: string;
  readonly version?: string;
  /** The section of the page whose commands it runs, and whose settings it takes. */
  readonly section: string;
  /** The programs from conda-forge that come first in `PATH`. */
  readonly programs: readonly string[];
  /** Its commands install the package. Other rows share one installation by npm. */
  readonly installs?: true;
  /** Its package.json, before the page's settings. */
  readonly manifest: object;
  /** It leaves out the section's JSON settings, to show that they are needed. */
  readonly bare?: true;
}

const esm = { type: "module" };

/** How Nest configures Jest in a new project. */
const nest = {
  jest: {
    rootDir: "src",
    testEnvironment: "node",
    testRegex: ".*\\.spec\\.ts$",
    moduleFileExtensions: ["js", "json", "ts"],
    transform: { "^.+\\.(t|j)s$": "ts-jest" },
  },
};

const [node20, node24] = [["node-20"], ["node-24"]];
const bun = { version: "bun --version", programs: node24, installs: true, manifest: esm } as const;
const jest = { version: "jest --version", programs: node20, manifest: nest };
const esbuild = { version: "esbuild --version", programs: node20, manifest: esm };
const commonJs = { programs: node20, manifest: {} };

export const toolchains: readonly Toolchain[] = [
  ...[20, 22, 24].map((major) => ({
    name: `Node ${major}`,
    section: "Node",
    programs: [`node-${major}`],
    manifest: esm,
  })),
  { ...bun, name: "Bun VERSION", section: "Bun" },
  { ...bun, name: "Bun VERSION, from git", section: "Bun, from git" },
  { ...bun, name: "Bun VERSION", section: "Bun", programs: ["bun-1.3", ...node24] },
  {
    name: "Deno VERSION",
    version: "deno --version",
    section: "Deno",
    programs: node24,
    manifest: esm,
  },
  { ...bun, name: "pnpm VERSION, on Node 24", version: "pnpm --version", section: "pnpm" },
  {
    ...commonJs,
    name: "TypeScript VERSION, `module: commonjs`",
    version: "tsc --version",
    section: "CommonJS",
  },
  { ...commonJs, name: "tsx VERSION, as CommonJS", version: "tsx --version", section: "tsx" },
  { ...jest, name: "Jest VERSION, on Node 24", section: "Jest on Node 24", programs: node24 },
  { ...jest, name: "Jest VERSION, on Node 20", section: "Jest on any Node" },
  { ...jest, name: "Jest VERSION, with neither setting", section: "Jest on any Node", bare: true },
  { ...esbuild, name: "esbuild VERSION, to ESM", section: "esbuild" },
  { ...esbuild, name: "esbuild VERSION, to CommonJS", section: "esbuild, to CommonJS" },
];
