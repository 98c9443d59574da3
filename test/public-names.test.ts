import { readFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { root } from "./support/paths.js";

test("each public name, and each member of one, has a doc comment", { timeout: 120_000 }, () => {
  const entries = Object.values(
    JSON.parse(readFileSync(join(root, "package.json"), "utf8")).exports,
  )
    .map((entry) => entry["kubeloom-source"])
    .filter((file) => file && !file.startsWith("./generated/"))
    .map((file) => join(root, file));
  const program = ts.createProgram(entries, {
    module: ts.ModuleKind.NodeNext,
    customConditions: ["kubeloom-source"],
    types: [],
  });
  const checker = program.getTypeChecker();
  const isOursAndPublic = (member) => {
    const [declaration] = member.declarations ?? [];
    if (!declaration || /node_modules|generated/.test(declaration.getSourceFile().fileName))
      return false;
    // An override, such as an error's `name`, means what it means in the base class.
    const { NonPublicAccessibilityModifier, Override } = ts.ModifierFlags;
    const flags = ts.getCombinedModifierFlags(declaration);
    return !/^(#|__)/.test(member.name) && !(flags & (NonPublicAccessibilityModifier | Override));
  };

  const names = entries
    .flatMap((file) =>
      checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))),
    )
    .map((name) => (name.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(name) : name))
    .flatMap((symbol) => [
      [symbol.name, symbol],
      ...(symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface)
        ? checker
            .getPropertiesOfType(checker.getDeclaredTypeOfSymbol(symbol))
            .filter(isOursAndPublic)
            .map((member) => [`${symbol.name}.${member.name}`, member])
        : []),
    ]);

  expect(names.map(([name]) => name)).toContain("Manager.controller");
  const bare = names.filter(
    ([, symbol]) =>
      !symbol.getDocumentationComment(checker).length && !symbol.getJsDocTags().length,
  );
  expect(bare.map(([name]) => name)).toEqual([]);
});
