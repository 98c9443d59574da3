import type { CelEnv, CelFunc, CelList, CelType, CelValue } from "@bufbuild/cel";
import { accessFunctions } from "./functions/access.js";
import { addressFunctions } from "./functions/addresses.js";
import { conversionFunctions } from "./functions/conversions.js";
import { formatFunctions } from "./functions/formats.js";
import { listFunctions, newestFunctions } from "./functions/lists.js";
import { quantityFunctions } from "./functions/quantities.js";
import { stringFunctions } from "./functions/strings.js";
import type { Functions } from "./functions/table.js";
import { urlFunctions } from "./functions/urls.js";
import { versionFunctions } from "./functions/versions.js";
import { cel, standardFunctions } from "./library.js";
import { Meter } from "./meter.js";
import { parseTypes, type Type } from "./types.js";
import { Opaque } from "./values.js";

/** One signature of a function. A method's first parameter is its target. */
export interface Overload {
  readonly isMethod: boolean;
  readonly params: readonly Type[];
  readonly result: Type;
  /** The global function that is this overload alone, unless it is the library's own. */
  readonly id?: string;
  /** Kubernetes 1.34 takes it in no new CRD. */
  readonly isTooNew?: boolean;
}

/** What rules run in: the library with Kubernetes' functions, and the signatures of them all. */
export interface Environment {
  readonly env: CelEnv;
  readonly overloads: ReadonlyMap<string, readonly Overload[]>;
}

/** A target is a type, unless it is the namespace of a global function. */
const SIGNATURE =
  /^(?:(?!(?:internal|optional|strings|sets|lists|ip|format)\.)(.+)\.(?=\w+\())?([^(]+)\((.*)\): (.+)$/;

let shared: Environment | undefined;

/** The one environment, made on first use. */
export function environment(): Environment {
  return (shared ??= build());
}

function build(): Environment {
  const { celEnv, celFunc, celMethod, objectType } = cel();
  Object.assign(Opaque.prototype, objectType("opaque"));
  const functions: Functions = {
    ...accessFunctions,
    ...conversionFunctions,
    ...stringFunctions,
    ...listFunctions,
    ...newestFunctions,
    ...addressFunctions,
    ...urlFunctions,
    ...quantityFunctions,
    ...versionFunctions,
    ...formatFunctions,
    "internal.spend(bool, int): bool": Meter.spend,
  };
  const funcs: CelFunc[] = [];
  const overloads = new Map<string, Overload[]>();
  const declare = (name: string, overload: Overload): unknown =>
    overloads.set(name, [...(overloads.get(name) ?? []), overload]);

  for (const [id, body] of Object.entries(functions)) {
    const [, target, name = "", rest, result = ""] = SIGNATURE.exec(id) ?? [];
    const written = `${target ?? ""}, ${rest}`;
    const params = parseTypes(
      written.replaceAll("List(", "list(").replaceAll("Optional(", "optional_type("),
    );
    const isTooNew = id in newestFunctions;
    declare(name, {
      isMethod: Boolean(target),
      params,
      result: parseTypes(result)[0]!,
      id,
      isTooNew,
    });

    const asWritten = parseTypes(written);
    const [types, run] = [asWritten.map(libraryType), withArrays(body, asWritten)];
    const { DYN } = cel().CelScalar;
    // A call whose overload shows only at run time goes by its name.
    const named = target
      ? celMethod(name, types[0]!, types.slice(1), DYN, function (...args) {
          return run(this, ...args);
        })
      : celFunc(name, types, DYN, run);
    funcs.push(named, celFunc(id, types, DYN, run));
  }

  const replaced = new Set(funcs.map(({ id }) => id));
  for (const { id, name, target, arguments: args, result } of standardFunctions()) {
    if (replaced.has(id) || name === "@in" || id === "duration(int)") continue;
    const types = [result, ...(target ? [target] : []), ...args].join();
    const [returned, ...params] = parseTypes(
      types.replace(/google\.protobuf\.(\w+)/g, (_, word: string) => word.toLowerCase()),
    );
    declare(name, { isMethod: Boolean(target), params, result: returned! });
  }
  return { env: celEnv({ funcs }), overloads };
}

/** The type by which the library tells a function's overloads apart. */
function libraryType({ name }: Type): CelType {
  const { CelScalar, listType, mapType, objectType } = cel();
  const { DYN, TYPE } = CelScalar;
  if (name === "list" || name === "List") return listType(DYN);
  if (name === "map") return mapType(DYN, DYN);
  if (name === "timestamp") return objectType("google.protobuf.Timestamp");
  if (name === "duration") return objectType("google.protobuf.Duration");
  return name.length === 1 || name === "Optional"
    ? DYN
    : (Object.values(CelScalar).find((each) => each.name === name) ?? TYPE);
}

function withArrays(
  body: Functions[string],
  params: readonly Type[],
): (...args: CelValue[]) => CelValue {
  const run = body as (...args: unknown[]) => CelValue;
  if (!params.some(({ name }) => name === "list")) return run;
  return (...args) =>
    run(...args.map((arg, i) => (params[i]?.name === "list" ? [...(arg as CelList)] : arg)));
}
