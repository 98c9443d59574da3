import { readFileSync, statSync } from "node:fs";
import { globSync } from "tinyglobby";
import { Project, type ResolutionHostFactory, ts } from "ts-morph";
import { decodeText, InputError } from "../../runtime/manifests/index.js";
import { type BuiltIn, builtInsOf } from "./built-ins.js";
import { placeOf, refuse } from "./errors.js";
import { isGenerated } from "./notes.js";
import type { Lazy, SourceType } from "./source-type.js";

/** A folder of types, parsed and bound but not type-checked. */
export interface Program {
  /** The folder's own files, in order. */
  readonly files: readonly ts.SourceFile[];
  readonly checker: ts.TypeChecker;
  /** What a type's name refers to, through any imports, or nothing for a global or unknown one. */
  resolve(name: ts.Node): ts.Symbol | undefined;
  /** A type that kubeloom ships, or nothing for any other. */
  builtIn(symbol: ts.Symbol, typeArguments: readonly Lazy[]): SourceType | undefined;
}

const OWN_PACKAGE = /(?<=["'])kubeloom(?:\/[\w./-]+)?(?=["'])/g;

/** kubeloom's types are declared in memory, so they are neither read from disk nor need to be there. */
const resolutionHost: ResolutionHostFactory = (host, options) => ({
  resolveModuleNames: (names, from) =>
    names.map((name) =>
      /^(kubeloom|@kubernetes\/client-node)(\/|$)/.test(name)
        ? undefined
        : ts.resolveModuleName(name, from, options(), host).resolvedModule,
    ),
});

/** Reads the TypeScript files of a folder, or one file, and what they import. */
export async function loadProgram(path: string): Promise<Program> {
  const project = new Project({
    skipLoadingLibFiles: true,
    resolutionHost,
    compilerOptions: {
      noLib: true,
      types: [],
      strict: true,
      target: ts.ScriptTarget.ESNext,
      module: ts.ModuleKind.ESNext,
      moduleResolution: ts.ModuleResolutionKind.Bundler,
      moduleDetection: ts.ModuleDetectionKind.Force,
    },
  });
  // These exist in memory only: the project is never saved.
  const own = findSources(path).map((file) =>
    project.createSourceFile(file, decodeText(readFileSync(file), file), { overwrite: true }),
  );
  const parsed = project.getProgram().compilerObject;
  const [mistake] = parsed.getSyntacticDiagnostics();
  if (mistake) {
    const message = ts.flattenDiagnosticMessageText(mistake.messageText, " ");
    refuse(placeOf(mistake.file, mistake.start), `not valid TypeScript: ${message}`);
  }

  const modules = new Map<string, ReadonlyMap<string, BuiltIn>>();
  for (const name of new Set(
    parsed.getSourceFiles().flatMap(({ text }) => text.match(OWN_PACKAGE) ?? []),
  )) {
    modules.set(name, await builtInsOf(name));
  }
  const declarations = [...modules].map(([name, types]) => {
    const interfaces = [...types.keys()].map((type) => `export interface ${type} {}`);
    return `declare module "${name}" { ${interfaces.join(" ")} }`;
  });
  const stubs = project.createSourceFile("/kubeloom-built-ins.d.ts", declarations.join("\n"), {
    overwrite: true,
  }).compilerNode;

  const checker = project.getTypeChecker().compilerObject;
  return {
    files: own.map((file) => file.compilerNode).filter((file) => !isGenerated(file)),
    checker,
    resolve(name) {
      const found = checker.getSymbolAtLocation(name);
      const symbol =
        found && found.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(found) : found;
      const [declaration] = symbol?.declarations ?? [];
      // Packages such as @types/node add members to `Array` and other globals.
      const isLibrary =
        declaration?.getSourceFile().fileName.includes("/node_modules/") &&
        symbol === checker.resolveName(symbol!.name, undefined, ts.SymbolFlags.Type, false);
      return declaration && !isLibrary ? symbol : undefined;
    },
    builtIn(symbol, typeArguments) {
      const declaration = symbol.declarations![0]!;
      if (declaration.getSourceFile().fileName !== stubs.fileName) return undefined;
      const module = ts.findAncestor(declaration, ts.isModuleDeclaration)!;
      return modules.get(module.name.text)?.get(symbol.name)?.(...typeArguments);
    },
  };
}

function findSources(path: string): string[] {
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) throw new InputError(`${path}: no such file or folder`);
  if (!entry.isDirectory()) return [path];
  const ignore = ["**/node_modules", "**/*.{test,spec}.{ts,mts,cts}"];
  return globSync("**/*.{ts,mts,cts}", { cwd: path, absolute: true, ignore }).sort();
}
