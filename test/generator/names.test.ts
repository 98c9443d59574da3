import { join } from "node:path";
import { compileFunction } from "node:vm";
import { transformSync } from "esbuild";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { nameGroups } from "../../generator/names/groups.js";
import { pluralInCaseOf, singular } from "../../generator/names/words.js";
import { compile } from "./compiler.js";
import { crd, object, workspace } from "./support.js";

const text = { type: "string" };
const exportedTypes = (source) =>
  [...source.matchAll(/^export (?:interface|type) (\w+)/gm)].map(([, name]) => name);

test.for([
  ["AuthorizedKey", "authorizedkeys", "authorizedKeys"],
  ["PortRule", "ports", "ports"],
  ["PortRule", "portraits", "portraits"],
  ["NetworkPolicy", "networkpolicies", "networkPolicies"],
  ["SearchIndex", "searchindices", "searchIndices"],
  ["HTTPRoute", "httproutes", "httpRoutes"],
  ["BackendTLSPolicy", "backendtlspolicies", "backendTLSPolicies"],
  ["ServiceCIDR", "servicecidrs", "serviceCIDRs"],
  ["IPv6Pool", "ipv6pools", "ipv6Pools"],
  ["S3Bucket", "s3buckets", "s3Buckets"],
  ["DBProxy", "dbproxies", "dbProxies"],
  ["APIKey", "apikeys", "apiKeys"],
  ["ClusterRoleThing", "rolethings", "roleThings"],
  ["Mouse", "mice", "mice"],
  ["PortBinding", "port-bindings", "portBindings"],
])("%s with the plural %s has the accessor %s", ([kind, plural, accessor]) => {
  expect(pluralInCaseOf(kind, plural)).toBe(accessor);
});

test("an item is named in the singular", () => {
  const plurals = [
    "Rules",
    "Policies",
    "Addresses",
    "Matches",
    "Statuses",
    "Cookies",
    "Caches",
    "Env",
    "Status",
    "Tls",
    "Sysctls",
    "HostAliases",
  ];
  expect(plurals.map(singular)).toEqual([
    "Rule",
    "Policy",
    "Address",
    "Match",
    "Status",
    "Cookie",
    "Cache",
    "Env",
    "Status",
    "Tls",
    "Sysctl",
    "HostAlias",
  ]);
});

describe("groups", () => {
  const name = (groups, aliases = {}) => {
    const { names, notes } = nameGroups(
      groups,
      new Set(["", "apps", "networking.k8s.io"]),
      aliases,
    );
    return { aliases: groups.map((group) => names.get(group).alias), notes, names };
  };

  test("take their first label", () => {
    expect(name(["", "cert-manager.io", "networking.istio.io"])).toMatchObject({
      aliases: ["core", "certManager", "networking"],
      notes: [],
    });
  });

  test("take more labels where those clash, unless they are built in, and say so", () => {
    const { aliases, notes } = name([
      "networking.istio.io",
      "networking.k8s.io",
      "a.b.com",
      "a.b.org",
      "a-1.io",
      "a1.io",
    ]);
    expect(aliases).toEqual(["networkingIstio", "networking", "abCom", "abOrg", "a1Io", "a1Io_"]);
    expect(notes).toContainEqual(
      expect.stringMatching(/^networking.istio.io is named networkingIstio.*aliases/),
    );
  });

  test("can be pinned", () => {
    const groups = ["networking.istio.io", "networking.gke.io"];
    expect(name(groups, { "networking.istio.io": "istio" })).toMatchObject({
      aliases: ["istio", "networking"],
      notes: [],
    });
    expect(() => name(groups, { "networking.istio.io": "a", "networking.gke.io": "a" })).toThrow(
      "two groups",
    );
    expect(name(["a.io"], { "b.io": "b" }).notes).toEqual([expect.stringContaining("b.io")]);
  });

  test("leave the factory its own members", () => {
    expect(name(["cache.example.com"]).names.get("cache.example.com")).toEqual({
      alias: "cache",
      factoryField: "cacheExample",
    });
  });
});

describe("nested types", () => {
  const secret = object({ secretKey: text });
  const certificate = crd(
    "Certificate",
    object({
      issuerRef: object({ name: text }),
      keystores: {
        type: "array",
        items: object({ password: secret, config: object({ a: text }) }),
      },
      renewal: object({ config: object({ b: text }), token: secret }),
    }),
  );

  test("are named after their kind and the end of their path, and stay so beside other kinds", async () => {
    const space = workspace();
    await space.generate(certificate);
    const names = exportedTypes(space.read("out/example.com/v1/types.ts"));
    expect(names.sort()).toEqual(
      [
        "",
        "IssuerRef",
        "Keystore",
        "KeystoreConfig",
        "Password",
        "Renewal",
        "RenewalConfig",
        "Spec",
        "Token",
      ]
        .map((name) => `Certificate${name}`)
        .concat("StoredCertificate"),
    );
    await space.generate([
      certificate,
      crd("Account", object({ login: secret, owner: object({ name: text }) })),
    ]);
    const source = space.read("out/example.com/v1/types.ts");
    expect(
      exportedTypes(source)
        .filter((name) => !/^(Stored)?Account/.test(name))
        .sort(),
    ).toEqual(names);
    expect(source).toContain("password?: CertificatePassword;");
  });

  test("are emitted once, across kinds and versions", async () => {
    const space = workspace();
    const twoVersions = structuredClone(certificate);
    twoVersions.spec.versions.push({
      ...twoVersions.spec.versions[0],
      name: "v1beta1",
      storage: false,
    });
    await space.generate([
      twoVersions,
      crd("Account", object({ login: { ...secret, description: "Other words." } })),
    ]);
    const types = Object.entries(space.files()).flatMap(([file, source]) =>
      file.endsWith("types.ts") ? source : [],
    );
    expect(types.join().match(/secretKey/g)).toHaveLength(1);
    expect(exportedTypes(types[1])).toContain("CertificateSpec");
  });
});

test("any name that the server allows is exported as it is spelt", async () => {
  const space = workspace();
  const kinds = [
    "ObjectMeta",
    "Resource",
    "Connection",
    "ClientFor",
    "ExampleV1Client",
    "Kinds",
    "my-kind",
    "MyKind",
    "string",
    "class",
    "default",
    "Foo",
    "FOO",
    "globalThis",
    "N",
  ];
  const plurals = [
    "options",
    "namespace",
    "delete",
    "then",
    "constructor",
    "api",
    "schemas",
    "a-b",
    "ab",
  ];
  await space.generate([
    ...kinds.map((kind, index) =>
      crd(kind, object({ toString: text }), { plural: `plural${index}` }),
    ),
    ...plurals.map((plural, index) => crd(`Kind${index}`, {}, { plural })),
    crd("sheep", {}, { plural: "sheep" }),
    crd("await", {}, { plural: "await" }),
    ...["index.ts", "fake.ts", "cache.example.com", "constructor.example.com", "1.example.com"].map(
      (group) => crd("Thing", {}, { group }),
    ),
    crd("Thing", {}, { group: "to.example.com", name: "string" }),
  ]);
  const uses = [...kinds, "sheep", "await"].map(
    (
      kind,
      i,
    ) => `import type { ${JSON.stringify(kind)} as T${i} } from "./out/example.com/v1/index.js";
      export const kind${i}: T${i}["kind"] = ${JSON.stringify(kind)};`,
  );
  space.write("use.ts", uses.join("\n"));
  expect(await compile(space.path)).toEqual([]);

  const module = await import(join(space.path, "out/example.com/v1/index.ts"));
  for (const name of ["options", "delete", "then", "constructor", "sheep", "await"])
    expect(module[name].plural).toBe(name);
  const { Clientset } = await import(join(space.path, "out/index.ts"));
  const { exampleV1 } = new Clientset({
    client: (resource, namespace) => `${namespace}/${resource.plural}`,
  });
  expect(await exampleV1).toBe(exampleV1);
  expect(
    ["options", "namespace", "delete", "then_", "constructor_"].map((name) => exampleV1[name]("a")),
  ).toEqual(plurals.slice(0, 5).map((plural) => `a/${plural}`));
});

test("any plural loads once it is compiled to CommonJS", async () => {
  const keywords = Object.values(ts.SyntaxKind)
    .filter((kind) => kind >= ts.SyntaxKind.FirstKeyword && kind <= ts.SyntaxKind.LastKeyword)
    .map((kind) => ts.tokenToString(kind));
  const around = ["module", "exports", "require", "jest"];
  const plurals = [...new Set([...keywords, ...around, "arguments", "eval"])];
  const renamed = "implements interface let package private protected public static yield";
  const space = workspace();
  await space.generate(plurals.map((plural, index) => crd(`Kind${index}`, {}, { plural })));
  const source = space.read("out/example.com/v1/index.ts");
  // Babel and SWC keep a variable's name, which then clashes with one of those around the module.
  expect(source).not.toMatch(new RegExp(`\\bconst (${around.join("|")})\\b`));

  const compilerOptions = { strict: true, module: "commonjs", target: "es2022" };
  const asTsx = { loader: "ts", format: "cjs", platform: "node", tsconfigRaw: { compilerOptions } };
  for (const code of [transformSync(source, asTsx).code, ts.transpile(source, compilerOptions)]) {
    const module = { exports: {} };
    compileFunction(code, around)(module, module.exports);
    const client = new module.exports.ExampleV1Client({ client: ({ plural }) => plural });
    for (const plural of plurals) {
      const name = renamed.split(" ").includes(plural) ? `${plural}_` : plural;
      expect(module.exports[name].plural).toBe(plural);
      expect(client[plural === "constructor" ? "constructor_" : plural]("a")).toBe(plural);
    }
  }
});
