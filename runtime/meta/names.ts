/** Says what is wrong with a name, in the server's words. A `prefix` is a `generateName`. */
export type NameRule = (name: string, prefix?: boolean) => string[];

/** A rule that is all in one expression. */
type PatternRule = NameRule & { readonly pattern: RegExp };

function rule(limit: number, pattern: string, what: string, ...examples: string[]): PatternRule {
  const expression = new RegExp(`^${pattern}$`);
  const shown = examples.map((example) => `'${example}', `).join(" or ");
  const message = `${what} (e.g. ${shown}regex used for validation is '${pattern}')`;
  const check: NameRule = (given, prefix) => {
    const name = prefix ? given.replace(/.-$/, "a") : given;
    const faults = name.length > limit ? [`must be no more than ${limit} characters`] : [];
    return expression.test(name) ? faults : [...faults, message];
  };
  return Object.assign(check, { pattern: new RegExp(`^(?=.{0,${limit}}$)${pattern}$`) });
}

const LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const QUALIFIED = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;
const ENDS = "must start and end with an alphanumeric character";
const QUALIFIED_TEXT = `consist of alphanumeric characters, '-', '_' or '.', and ${ENDS}`;

/** The names of most kinds. */
export const dnsSubdomain: PatternRule = rule(
  253,
  SUBDOMAIN,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and ${ENDS}`,
  "example.com",
);

const anyDnsLabel = rule(
  63,
  LABEL,
  `a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and ${ENDS}`,
  "my-name",
  "123-abc",
);

/** The names of namespaces. */
export const dnsLabel: NameRule = (name, prefix) =>
  name.includes(".") && dnsSubdomain(name, prefix).length === 0
    ? ["must not contain dots"]
    : anyDnsLabel(name, prefix);

/** The names of services. */
export const dns1035Label: PatternRule = rule(
  63,
  "[a-z]([-a-z0-9]*[a-z0-9])?",
  "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic character, and end with an alphanumeric character",
  "my-name",
  "abc-123",
);

/** The names of containers' ports. */
export const portName: NameRule = (name) =>
  [
    name.length > 15 && "must be no more than 15 characters",
    !/^[-a-z0-9]+$/.test(name) &&
      "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
    !/[a-z]/.test(name) && "must contain at least one letter (a-z)",
    name.includes("--") && "must not contain consecutive hyphens",
    /^-|-$/.test(name) && "must not begin or end with a hyphen",
  ].filter((fault) => fault !== false);

/** What every name must be, and all that is asked of RBAC's. */
export const pathSegment: NameRule = (name, prefix) =>
  !prefix && (name === "." || name === "..")
    ? [`may not be '${name}'`]
    : ["/", "%"].filter((char) => name.includes(char)).map((char) => `may not contain '${char}'`);

/** The values of labels. */
export const labelValue: PatternRule = rule(
  63,
  `(${QUALIFIED})?`,
  `a valid label must be an empty string or ${QUALIFIED_TEXT}`,
  "MyValue",
  "my_value",
  "12345",
);

const namePart = rule(63, QUALIFIED, `must ${QUALIFIED_TEXT}`, "MyName", "my.name", "123-abc");

/** `qualifiedName` without its lengths, as CRDs write it for a condition's type. */
export const QUALIFIED_NAME_PATTERN = `^(${SUBDOMAIN}/)?(${QUALIFIED})$`;

/** The keys of labels and annotations, and finalizers. */
export const qualifiedName: NameRule = (text) => {
  const [name = "", prefix, ...more] = text.split("/").reverse();
  if (more.length > 0) {
    return [
      `a qualified name ${namePart("").join()} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')`,
    ];
  }
  const empty = ["must be non-empty"];
  const ofPrefix = prefix === undefined ? [] : prefix === "" ? empty : dnsSubdomain(prefix);
  return [
    ...ofPrefix.map((fault) => `prefix part ${fault}`),
    ...[...(name === "" ? empty : []), ...namePart(name)].map((fault) => `name part ${fault}`),
  ];
};

const anyConfigKey = rule(
  253,
  "[-._a-zA-Z0-9]+",
  "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
  "key.name",
  "KEY_NAME",
  "key-name",
);

/** The keys of a ConfigMap or a Secret. */
export const configKey: NameRule = (key) => {
  if (key === "." || key === "..") return [`must not be '${key}'`];
  return [...anyConfigKey(key), ...(key.startsWith("..") ? ["must not start with '..'"] : [])];
};
