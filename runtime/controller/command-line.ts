import { parseArgs } from "node:util";
import { LEVELS, type Logger } from "../util/logger.js";

/** A flag of an operator's command line, as `util.parseArgs` takes it. */
export interface Flag {
  /** Whether it takes a value, or is a switch. */
  readonly type: "string" | "boolean";
  /** What `--help` says of it. */
  readonly description?: string;
  /** One letter. */
  readonly short?: string;
  /** Whether it can be repeated, which gives a list. */
  readonly multiple?: boolean;
  /** Its value when it is not given. */
  readonly default?: string | boolean | readonly string[] | readonly boolean[];
}

/** Flags by name. */
export type Flags = Readonly<Record<string, Flag>>;

type One<F extends Flag> = F["type"] extends "string" ? string : boolean;

/** The values of some flags. One with no default may be `undefined`. */
export type FlagValues<F extends Readonly<Record<string, Flag>>> = {
  readonly [Name in keyof F]:
    | (F[Name] extends { multiple: true } ? One<F[Name]>[] : One<F[Name]>)
    | (F[Name] extends { default: unknown } ? never : undefined);
};

const text = (value: string, description: string): Flag & { type: "string"; value: string } => ({
  type: "string",
  value,
  description,
});

const STANDARD = {
  config: text("FILE", "Manager options, as YAML or JSON"),
  kubeconfig: text("FILE", "by default KUBECONFIG, ~/.kube/config or the pod's credentials"),
  context: text("NAME", "a context of the kubeconfig"),
  namespace: text("NAME", "the operator's own namespace, which holds its Lease and ServiceAccount"),
  "watch-namespaces": text("A,B", "watch only these; an empty list changes nothing"),
  "log-level": text("LEVEL", "debug, info (the default), warn or error"),
  "print-rbac": {
    type: "boolean",
    description: "print the ServiceAccount, roles and bindings, with no cluster",
  },
  help: { type: "boolean", description: "print this" },
} as const;

/** What a command line said. */
export interface CommandLine<F extends Flags> {
  readonly standard: FlagValues<typeof STANDARD>;
  readonly level: keyof Logger | undefined;
  readonly own: FlagValues<F>;
}

/** Reads the flags that every operator has, and its own. */
export function readCommandLine<F extends Flags>(args: readonly string[], own: F): CommandLine<F> {
  const taken = Object.keys(own).find((name) => Object.hasOwn(STANDARD, name));
  if (taken) throw new TypeError(`Every operator has the flag --${taken}: give yours another name`);
  const options = { ...STANDARD, ...own } as Record<string, Omit<Flag, "default">>;
  const { values } = parseArgs({ args: [...args], options });
  const given = values["log-level"];
  const level = LEVELS.find((each) => each === given);
  if (given !== level)
    throw new Error(`--log-level is one of ${LEVELS.join(", ")}, not "${given}"`);
  const ownValues = Object.fromEntries(Object.keys(own).map((name) => [name, values[name]]));
  return {
    standard: values as FlagValues<typeof STANDARD>,
    level,
    own: ownValues as FlagValues<F>,
  };
}

/** What `--help` prints. */
export function usage(program: string, own: Flags): string {
  const flags = Object.entries<Flag & { value?: string }>({ ...own, ...STANDARD });
  const rows = flags.map(([name, { type, short, value = "VALUE", ...flag }]) => ({
    form: `${short ? `-${short}, ` : ""}--${name}${type === "string" ? ` ${value}` : ""}`,
    about: [flag.description, flag.default && `(${flag.default} by default)`].filter(Boolean),
  }));
  const width = Math.max(...rows.map(({ form }) => form.length));
  const lines = rows.map(({ form, about }) => `  ${form.padEnd(width)}   ${about.join(" ")}`);
  return [`Usage: ${program} [OPTION...]`, ...lines.map((line) => line.trimEnd())].join("\n");
}
