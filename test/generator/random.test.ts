import { join } from "node:path";
import fc from "fast-check";
import { check, resolveConfig } from "prettier";
import { expect, test } from "vitest";
import { judge } from "./compiler.js";
import { crd, workspace } from "./support.js";

const rounds = Number(process.env.KUBELOOM_GENERATOR_ROUNDS ?? 8);

const label = fc.oneof(
  fc.constantFrom(
    "class",
    "default",
    "then",
    "constructor",
    "cache",
    "start",
    "index",
    "string",
    "options",
    "core",
    "v1",
    "v1-1",
    "v11",
    "a-b",
    "ab",
  ),
  fc.stringMatching(/^[a-c]([-a-c1]{0,3}[a-c1])?$/),
);
const kind = fc.oneof(
  fc.constantFrom(
    "Object",
    "Record",
    "Array",
    "Function",
    "JSON",
    "ObjectMeta",
    "IntOrString",
    "Resource",
    "Schemas",
    "Clientset",
    "A",
    "ASpec",
    "ASpecA",
    "KubeloomObjectMeta",
  ),
  label,
  fc.stringMatching(/^[A-Ca-c]([-A-Ca-c1]{0,40}[A-Ca-c1])?$/),
);
const text = fc.oneof(
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.string({
    unit: fc.constantFrom(..."aB1 \n\t\"'`\\*/@${}é-_.", "//-", "*/", "JSON.parse(`{", "}`)"),
    size: "medium",
    maxLength: 60,
  }),
);
const field = fc.oneof(
  fc.constantFrom(
    "a",
    "A",
    "as",
    "spec",
    "Spec",
    "metadata",
    "kind",
    "__proto__",
    "constructor",
    "toString",
    "new",
    "get",
    "$ref",
    "",
    "1",
    "1e3",
    "é",
  ),
  text,
);

/** A structural schema, with a value that it accepts. */
const { node } = fc.letrec((tie) => {
  const scalar = (type, value) => value.map((value) => [{ type }, value]);
  const bare = fc.oneof(
    { maxDepth: 4, depthSize: "large" },
    fc.oneof(
      scalar("string", fc.constant("a")),
      scalar("integer", fc.integer()),
      scalar("boolean", fc.boolean()),
      fc
        .double({ noNaN: true, noDefaultInfinity: true })
        .map((value) => [{ type: "number", enum: [value] }, value]),
      fc.constant([{ "x-kubernetes-int-or-string": true }, 1]),
      fc
        .array(text, { minLength: 1, maxLength: 5 })
        .map((values) => [{ type: "string", enum: values }, values[0]]),
      fc
        .array(
          fc.jsonValue({ maxDepth: 2 }).filter((value) => value !== null),
          { minLength: 1, maxLength: 3 },
        )
        .map((values) => [
          { "x-kubernetes-preserve-unknown-fields": true, enum: values },
          values[0],
        ]),
    ),
    tie("node").map(([items, value]) => [{ type: "array", items }, [value]]),
    tie("node").map(([additionalProperties, value]) => [
      { type: "object", additionalProperties },
      { key: value },
    ]),
    { weight: 4, arbitrary: tie("object") },
  );
  return {
    node: fc
      .tuple(
        bare,
        fc.record(
          { description: text, nullable: fc.boolean(), pattern: text },
          { requiredKeys: [] },
        ),
      )
      .map(([[schema, value], extras]) => [{ ...schema, ...extras }, value]),
    object: fc
      .tuple(
        fc.uniqueArray(fc.tuple(field, tie("node"), fc.nat(2)), {
          selector: ([name]) => name,
          maxLength: 4,
        }),
        fc.constantFrom(
          {},
          {},
          { "x-kubernetes-preserve-unknown-fields": true },
          { additionalProperties: true },
        ),
      )
      .map(([fields, openness]) => [
        {
          type: "object",
          properties: Object.fromEntries(fields.map(([name, [schema]]) => [name, schema])),
          required: fields.filter(([, , use]) => use === 2).map(([name]) => name),
          ...openness,
        },
        Object.fromEntries(
          fields.filter(([, , use]) => use > 0).map(([name, [, value]]) => [name, value]),
        ),
      ]),
  };
});

const definition = fc.record({
  group: fc.oneof(
    fc.constant("example.com"),
    fc.tuple(label, fc.constantFrom("ts", "io")).map((labels) => labels.join(".")),
  ),
  kind,
  plural: label,
  versions: fc.uniqueArray(fc.oneof(fc.constant("v1"), label), { minLength: 1, maxLength: 2 }),
  spec: node,
  status: node,
});

const style = fc.record(
  {
    printWidth: fc.constantFrom(30, 80, 120),
    tabWidth: fc.constantFrom(2, 4),
    useTabs: fc.boolean(),
    semi: fc.boolean(),
    singleQuote: fc.boolean(),
    bracketSpacing: fc.boolean(),
    quoteProps: fc.constantFrom("as-needed", "consistent", "preserve"),
    endOfLine: fc.constantFrom("lf", "crlf"),
    trailingComma: fc.constantFrom("all", "none"),
    objectWrap: fc.constantFrom("preserve", "collapse"),
  },
  { requiredKeys: [] },
);

test(
  "random schemas and names give output that compiles, takes their values and satisfies prettier",
  { timeout: 60_000 + rounds * 5000 },
  async () => {
    const space = workspace();
    const samples = [];
    const inputs = fc.sample(
      fc.tuple(fc.array(definition, { minLength: 8, maxLength: 14 }), style),
      { seed: 3, numRuns: rounds },
    );
    for (const [round, [drawn, config]] of inputs.entries()) {
      const out = `round${round}/out`;
      const definitions = drawn.filter(
        (a, i) =>
          !drawn
            .slice(0, i)
            .some((b) => a.group === b.group && (a.kind === b.kind || a.plural === b.plural)),
      );
      const crds = definitions.map(({ group, kind, plural, versions, spec, status }) => {
        const result = crd(kind, {}, { group, plural });
        const schema = {
          openAPIV3Schema: { type: "object", properties: { spec: spec[0], status: status[0] } },
        };
        result.spec.versions = versions.map((name) => ({ name, served: true, schema }));
        const object = {
          apiVersion: `${group}/${versions.at(-1)}`,
          kind,
          metadata: {},
          spec: spec[1],
          status: status[1],
        };
        samples.push({ out, object });
        return result;
      });
      space.write(`round${round}/.prettierrc.json`, config);
      await space.generate(crds, { out });
      for (const [file, source] of Object.entries(space.files(out))) {
        const filepath = join(space.path, out, file);
        expect(
          await check(source, { ...(await resolveConfig(filepath)), filepath }),
          `${out}/${file}:\n${source}`,
        ).toBe(true);
      }
    }
    const results = await judge(space.path, samples);
    expect(results.filter(({ verdict }) => verdict !== "accepted")).toEqual([]);
  },
);
