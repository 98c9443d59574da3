import { runOperator } from "kubeloom/controller";
import * as v from "valibot";
import { afterAll, afterEach, describe, expect, expectTypeOf, test, vi } from "vitest";
import { operator } from "../../examples/mapping/operator.js";
import { credentialFolder } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";
import { fakeServer, mapping, mappings } from "./support.js";

const folder = credentialFolder();
afterAll(folder.remove);
afterEach(() => vi.restoreAllMocks());

const run = (...args) => outcomeOf(() => runOperator(operator, [...noCluster, ...args]));
const noCluster = ["--kubeconfig", `${folder.path}/none`];

async function outcomeOf(main) {
  const [out, log, error, exit] = [
    [process.stdout, "write"],
    [console, "log"],
    [console, "error"],
    [process, "exit"],
  ].map(([object, method]) => vi.spyOn(object, method).mockImplementation(() => true));
  await main();
  return {
    out: [...out.mock.calls, ...log.mock.calls].join(),
    error: error.mock.calls.join(),
    code: exit.mock.calls[0]?.[0],
  };
}

test("--print-rbac needs no kubeconfig, and follows the config file", async () => {
  const config = folder.write("config.yaml", "cache: { namespace: shop }");
  const { out, code } = await run("--print-rbac", "--namespace", "ops", "--config", config);
  expect(code).toBeUndefined();
  expect(out).toContain("namespace: shop");
  expect(out).not.toContain("ClusterRole");
});

test.for([
  ["a, b", ["a", "b", "ops"]],
  ["", ["ops", "shop"]],
])("--watch-namespaces=%j overrules the config file, unless it is empty", async ([list, named]) => {
  const config = folder.write("config.yaml", "cache: { namespace: shop }");
  const flags = ["--config", config, `--watch-namespaces=${list}`];
  const { out } = await run("--print-rbac", "--namespace", "ops", ...flags);
  expect([...new Set(out.match(/(?<=namespace: )\w+/g))].sort()).toEqual(named);
});

test.for([
  [["--print-rbac"], "needs --namespace"],
  [["--watch-namespaces=$(UNSET)"], '"$(UNSET)" is not the name of a namespace'],
  [["--log-level", "loud"], "one of debug, info, warn, error"],
  [["--leader-elect"], "--leader-elect"],
  [["--config", "missing.yaml"], "Cannot read the config file missing.yaml"],
])("%j ends with code 1 and the reason", async ([args, reason]) => {
  expect(await run(...args)).toMatchObject({ code: 1, error: expect.stringContaining(reason) });
});

describe("an operator's own", () => {
  const flags = {
    region: { type: "string", default: "eu", description: "where to work" },
    zone: { type: "string", multiple: true, short: "z" },
    dry: { type: "boolean" },
  } as const;
  const settings = v.strictObject({ sizes: v.optional(v.array(v.number()), [1]) });

  async function start(...args) {
    let input;
    const outcome = await outcomeOf(() =>
      runOperator(
        {
          name: "own",
          setup(_manager, given) {
            expectTypeOf(given.flags.region).toEqualTypeOf<string>();
            expectTypeOf(given.settings.sizes).toEqualTypeOf<number[]>();
            input = given;
          },
        },
        { flags, settings, args: [...noCluster, "--print-rbac", "--namespace", "ops", ...args] },
      ),
    );
    return { ...outcome, input };
  }

  test("flags and settings reach setup, with their defaults", async () => {
    expect((await start()).input).toEqual({ flags: { region: "eu" }, settings: { sizes: [1] } });
    const config = folder.write("own.yaml", "version: 1\nevents: false\nsettings: { sizes: [2] }");
    expect((await start("--config", config, "--dry", "-z", "a", "--zone=b")).input).toEqual({
      flags: { region: "eu", zone: ["a", "b"], dry: true },
      settings: { sizes: [2] },
    });
  });

  test("flags are in --help, and cannot take a standard name", async () => {
    expect((await start("--help")).out).toMatch(/--region VALUE +where to work \(eu by default\)/);
    const options = { args: noCluster, flags: { config: flags.dry } };
    expect((await outcomeOf(() => runOperator(operator, options))).error).toContain("--config");
  });

  test("faulty settings are reported by line, with the Manager's", async () => {
    const config = folder.write("own.yaml", "events: 3\nsettings:\n  sizes:\n    - 1\n    - big\n");
    const { error, code } = await start("--config", config);
    expect(code).toBe(1);
    expect(error).toMatch(/own.yaml:1.*events: expected true.*\n.*own.yaml:5.*settings.sizes.1: /);
  });

  test("settings are refused by an operator that has no schema for them", async () => {
    const config = folder.write("own.yaml", "settings: { sizes: [2] }");
    expect((await run("--config", config)).error).toContain("settings: not a setting");
  });

  test.for([
    { args: [], asFunction: false, heard: ["info", "warn"] },
    { args: ["--log-level", "warn"], asFunction: false, heard: ["warn"] },
    { args: ["--log-level", "warn"], asFunction: true, heard: ["info", "warn"] },
  ])("logger hears $heard, and middleware every request", async ({ args, asFunction, heard }) => {
    const [server, logger] = [fakeServer(), recordingLogger()];
    await server.connect().client(mappings, "default").create(mapping("a"));
    const kubeconfig = folder.write(
      "kubeconfig",
      JSON.stringify({
        clusters: [{ name: "c", cluster: { server: "http://127.0.0.1:1" } }],
        contexts: [{ name: "c", context: { cluster: "c" } }],
        "current-context": "c",
      }),
    );
    const make = vi.fn(() => logger);
    const setup = (manager) =>
      void manager
        .add({ run: () => failing })
        .controller(mappings)
        .reconcile((_, context) => {
          for (const level of ["info", "warn"]) context.logger[level]({}, "Own");
          fail(new Error("enough"));
        });
    let fail;
    const failing = new Promise((_, reject) => (fail = reject));
    const { error } = await outcomeOf(() =>
      runOperator(
        { name: "own", setup },
        {
          args: ["--kubeconfig", kubeconfig, ...args],
          logger: asFunction ? make : logger,
          middleware: [(request) => server.send(request)],
        },
      ),
    );
    expect(error).toBe("enough");
    expect(
      logger.lines.filter(({ message }) => message === "Own").map(({ level }) => level),
    ).toEqual(heard);
    expect(make.mock.calls).toEqual(asFunction ? [["warn"]] : []);
  });
});
