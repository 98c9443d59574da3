import * as v from "valibot";
import { InputError } from "../runtime/meta/reading/error.js";
import { type Config, listOf } from "./config.js";

const text = v.pipe(v.string("must be text"), v.nonEmpty("must not be empty"));
const texts = v.union([text, v.array(text)], "must be text or a list of texts");
const alias = v.pipe(text, v.regex(/^(?!__)[A-Za-z_]\w*$/, "must be an identifier, such as istio"));
const settings = {
  out: v.optional(text),
  crds: v.optional(texts),
  openapi: v.optional(texts),
  cluster: v.optional(
    v.union(
      [v.boolean(), v.object({ request: v.function() })],
      "must be true, false or a connection",
    ),
  ),
  kubeconfig: v.optional(text),
  context: v.optional(text),
  types: v.optional(text),
  crdsOut: v.optional(text),
  groups: v.optional(texts),
  aliases: v.optional(v.record(v.string(), alias, "must map groups to names")),
  importExtension: v.optional(v.picklist(["js", "ts", "none"], "must be js, ts or none")),
} satisfies Record<keyof Config, unknown>;

/** What `generate` takes beside a config. */
export const runSettings = {
  check: v.optional(v.boolean("must be true or false")),
  cwd: v.optional(text),
  onProgress: v.optional(v.function("must be a function")),
};

/** Throws `InputError` unless a value is a usable config. `where` starts the message. */
export function checkConfig(
  value: unknown,
  where = "",
  more: v.ObjectEntries = {},
): asserts value is Config {
  const known = { ...settings, ...more };
  const schema = v.strictObject(known, ({ expected }) =>
    expected === "never"
      ? `is not a setting; they are ${Object.keys(known).join(", ")}`
      : "must be an object",
  );
  const refuse = (problem: string): never => {
    throw new InputError(where + problem);
  };
  const [issue] = v.safeParse(schema, value).issues ?? [];
  if (issue) refuse(`${v.getDotPath(issue) ?? "the config"} ${issue.message}`);
  const { out, crds, openapi, cluster, types, crdsOut, context, kubeconfig } = value as Config;
  if (!out) refuse("out is missing; give the folder for the generated code (--out)");
  if (!cluster && !types && listOf(crds).length + listOf(openapi).length === 0) {
    refuse(
      "there is nothing to generate from; give crds, openapi, cluster or types (--crds and so on)",
    );
  }
  if (crdsOut && !types)
    refuse("crdsOut (--crds-out) is for the CRDs of marked types; give types (--types) too");
  if ((context ?? kubeconfig) && cluster !== true) {
    refuse("context and kubeconfig choose a cluster to read; give cluster (--cluster) too");
  }
}
