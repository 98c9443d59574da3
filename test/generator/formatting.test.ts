import { join } from "node:path";
import fc from "fast-check";
import { format } from "prettier";
import { expect, test } from "vitest";
import { outputFormatter } from "../../generator/emit/format.js";
import { emit } from "../../generator/emit/index.js";
import { modulesOf } from "../../generator/model.js";
import { readSources } from "../../generator/sources/index.js";
import { edgeCrds } from "./edges.js";
import { crd, object, workspace } from "./support.js";

const rounds = Number(process.env.KUBELOOM_FORMAT_ROUNDS ?? 12);

const text = { type: "string", default: "a", description: "One.\n\n\tTwo `_` é." };
const words = (...values) => ({ type: "string", enum: values });
/** Names of every length, so that some line is just too long at any width. */
const ladder = (schema) =>
  Array.from({ length: 20 }, (_, length) => ["f".repeat(3 * length + 1), schema]);
const awkward = crd(
  "Awkward",
  object({
    ...Object.fromEntries(ladder({ type: "array", items: object({ text }) })),
    enums: object(Object.fromEntries(ladder(words("get", "a b", "1_a", "_", "")))),
    quotes: object({ a: words("it's", '"'), "b-c": text, "1": text, get: text, $slot: text }),
    unquoted: object({ é: text, a: text }),
    quoted: object({ é: text, "a-b": text }),
    wide: object(Object.fromEntries(ladder(words("日本語日本語", "中文")))),
    numbers: { type: "number", enum: [1e21, -1.5, 1e-7] },
    constant: { type: "object", enum: [{ a: 1, "b c": [2] }] },
  }),
  { additionalPrinterColumns: [{ name: "`A`", type: "string", jsonPath: ".spec.a" }] },
);

const style = fc.record({
  printWidth: fc.integer({ min: 20, max: 130 }),
  tabWidth: fc.integer({ min: 0, max: 8 }),
  useTabs: fc.boolean(),
  semi: fc.boolean(),
  singleQuote: fc.boolean(),
  bracketSpacing: fc.boolean(),
  quoteProps: fc.constantFrom("as-needed", "preserve"),
  endOfLine: fc.constantFrom("lf", "crlf", "cr", "auto"),
  trailingComma: fc.constantFrom("all", "es5", "none"),
});

test(
  "formatting in pieces gives what prettier gives for the whole file",
  { timeout: 60_000 + rounds * 20_000 },
  async () => {
    const space = workspace();
    space.write("crds.json", [awkward, ...edgeCrds]);
    space.write("node_modules/.keep", "");
    const { api } = await readSources({ crds: "crds.json", out: "out" }, space.path, () => {});
    const { sources } = emit({
      modules: modulesOf(api.resources),
      definitions: api.definitions,
      kept: [],
      aliases: {},
      importExtension: "js",
    });
    const inPieces = sources.filter(([file]) => /\/(types|schemas)\.ts$/.test(file));
    expect(inPieces).not.toEqual([]);
    const formatFile = outputFormatter();
    const styles = fc.sample(style, { seed: 5, numRuns: rounds });
    for (const [round, config] of [{}, ...styles].entries()) {
      space.write(`${round}/.prettierrc.json`, config);
      for (const [file, source] of inPieces) {
        const filepath = join(space.path, String(round), file);
        expect(await formatFile(filepath, source), JSON.stringify(config)).toBe(
          await format(source, { ...config, parser: "babel-ts" }),
        );
      }
    }
  },
);
