import { Command } from "commander";
import { vi } from "vitest";
import { diffCrdsCommand, migrateCommand } from "../../generator/cli/upgrade.js";
import { definitionOf } from "../../generator/upgrade/definition.js";
import { compareCrds } from "../../generator/upgrade/diff/crds.js";
import { isBreaking } from "../../generator/upgrade/diff/finding.js";

export const group = "upgrade.example.com";
export const [string, integer] = [{ type: "string" }, { type: "integer" }];
export const object = (properties = {}, more = {}) => ({ type: "object", properties, ...more });
export const array = (items, more = {}) => ({ type: "array", items, ...more });
export const preserve = { "x-kubernetes-preserve-unknown-fields": true };
export const rules = (...all) => ({
  "x-kubernetes-validations": all.map((rule) => (typeof rule === "string" ? { rule } : rule)),
});

/** A served version whose `spec` has a schema. */
export function version(name, spec, more = {}) {
  const schema = { openAPIV3Schema: object({ spec }) };
  return { name, served: true, storage: false, schema, ...more };
}

/** A CRD whose first version is stored, unless another says that it is. */
export function crd(versions, more = {}, kind = "Thing") {
  const plural = `${kind.toLowerCase()}s`;
  const stored = versions.find(({ storage }) => storage) ?? versions[0];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: versions.map((each) => ({ ...each, storage: each === stored })),
      ...more,
    },
  };
}

/** The findings between two CRDs. */
export function findingsOf(old, next, storedVersions) {
  const [was, is] = [old, next].map((object) => definitionOf({ object, placeOf: () => "test" }));
  return compareCrds({ ...was, storedVersions }, is);
}

/** `breaking`, `warning` or `safe`. */
export function verdictOf(findings) {
  return findings.some(isBreaking) ? "breaking" : findings.length > 0 ? "warning" : "safe";
}

/** Runs a command in this process, and returns what it printed and its exit code. */
export async function kubeloom(...args) {
  const lines = [];
  const spies = ["log", "error"].map((name) =>
    vi.spyOn(console, name).mockImplementation((line) => void lines.push(line)),
  );
  const program = new Command().addCommand(diffCrdsCommand()).addCommand(migrateCommand());
  try {
    await program.parseAsync(args, { from: "user" });
    return { code: process.exitCode ?? 0, output: lines.join("\n") };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}
