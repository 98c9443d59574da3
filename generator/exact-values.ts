import { CORE_SCHEMA, dump, DUMP_SCHEMA, type DumpOptions, intCoreTag, type Schema } from "js-yaml";
import { mayBeRounded } from "../runtime/meta/decode.js";

/** Whether a value is, or has in it, an integer that only a `bigint` holds. */
export function holdsBigint(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value === "bigint";
  return Object.values(value).some(holdsBigint);
}

/** js-yaml would refuse to write a `bigint`, and round one as it reads. */
function withBigints(schema: Schema): Schema {
  const int = schema.tags.find(
    ({ tagName }) => tagName === intCoreTag.tagName,
  ) as typeof intCoreTag;
  return schema.withTags({
    ...int,
    identify: (value: unknown) => typeof value === "bigint" || int.identify(value),
    resolve: (...given: Parameters<typeof int.resolve>) =>
      /^-?[1-9]\d*$/.test(given[0]) && mayBeRounded(Number(given[0]))
        ? BigInt(given[0])
        : int.resolve(...given),
  });
}

/** YAML's core schema, with every int64 exact. */
export const exactCoreSchema: Schema = withBigints(CORE_SCHEMA);

const exactDumpSchema = withBigints(DUMP_SCHEMA);

/** A value as YAML, with no folded lines or aliases, and with every int64 exact. */
export function dumpYaml(value: unknown, options: DumpOptions = {}): string {
  return dump(value, { lineWidth: -1, noRefs: true, schema: exactDumpSchema, ...options });
}
