import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { create } from "tar";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { findBinaries } from "../../runtime/testing/envtest/binaries.js";
import { reportsProgress } from "../../runtime/testing/envtest/flags.js";

let folder, env, server, requests, served;

function programs(path, names) {
  fs.mkdirSync(join(folder, path), { recursive: true });
  for (const name of names) fs.writeFileSync(join(folder, path, name), name, { mode: 0o755 });
  return join(folder, path);
}

function publish(names) {
  programs("controller-tools/envtest", names);
  const paths = names.map((name) => `controller-tools/envtest/${name}`);
  const archive = create({ cwd: folder, gzip: true, sync: true }, paths).read();
  const hash = createHash("sha512").update(archive).digest("hex");
  const link = new URL("/archive", env.KUBELOOM_ENVTEST_INDEX);
  const entries = ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"].map(
    (platform) =>
      `    envtest-v1.34.1-${platform}.tar.gz:\n      hash: ${hash}\n      selfLink: ${link}\n`,
  );
  served = { "/index": `releases:\n  v1.34.1:\n${entries.join("")}`, "/archive": archive };
}

const cached = () => fs.readdirSync(join(folder, "cache/kubeloom"));

beforeEach(async () => {
  folder = fs.mkdtempSync(join(tmpdir(), "binaries-"));
  requests = [];
  served = {};
  server = createServer(({ url }, response) => {
    requests.push(url);
    response.writeHead(url in served ? 200 : 404, { connection: "close" }).end(served[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  env = {
    XDG_CACHE_HOME: join(folder, "cache"),
    KUBELOOM_ENVTEST_INDEX: `http://127.0.0.1:${server.address().port}/index`,
  };
});

afterEach(() => {
  server.close();
  fs.rmSync(folder, { recursive: true });
});

describe("KUBEBUILDER_ASSETS", () => {
  test("comes first", async () => {
    const assets = programs("assets", ["etcd", "kube-apiserver", "kubectl", "kube-scheduler"]);
    expect(await findBinaries({ ...env, KUBEBUILDER_ASSETS: assets })).toEqual({
      etcd: join(assets, "etcd"),
      apiServer: join(assets, "kube-apiserver"),
      kubectl: join(assets, "kubectl"),
      scheduler: join(assets, "kube-scheduler"),
      controllerManager: undefined,
    });
    expect(requests).toEqual([]);
  });

  test("is an error when it lacks a program, rather than a reason to download", async () => {
    const finding = findBinaries({ ...env, KUBEBUILDER_ASSETS: programs("assets", ["etcd"]) });
    await expect(finding).rejects.toThrow(/KUBEBUILDER_ASSETS .* has no kube-apiserver/);
    expect(requests).toEqual([]);
  });
});

describe("the envtest releases", () => {
  beforeEach(() => publish(["etcd", "kube-apiserver", "kubectl"]));

  test("fill the cache once", async () => {
    const binaries = await findBinaries(env);
    expect(fs.readFileSync(binaries.apiServer, "utf8")).toBe("kube-apiserver");
    fs.accessSync(binaries.etcd, fs.constants.X_OK);
    expect(await findBinaries(env)).toEqual(binaries);
    expect(requests).toEqual(["/index", "/archive"]);
  });

  test("may be fetched by several at once", async () => {
    const all = await Promise.all([1, 2, 3].map(() => findBinaries(env)));
    expect(new Set(all.map(({ etcd }) => etcd)).size).toBe(1);
    expect(cached()).toHaveLength(1);
  });

  test.for([
    ["a wrong checksum", () => (served["/archive"] = "other bytes"), /SHA-512/],
    ["a missing archive", () => delete served["/archive"], /archive: HTTP 404/],
    ["an index without this platform", () => (served["/index"] = "releases: {}"), /does not list/],
    ["an archive without etcd", () => publish(["kube-apiserver"]), /has no etcd/],
  ])("leave nothing after %s", async ([, spoil, message]) => {
    spoil();
    const finding = findBinaries(env);
    await expect(finding).rejects.toThrow(message);
    await expect(finding).rejects.toThrow("Set KUBEBUILDER_ASSETS");
    expect(cached()).toEqual([]);
  });
});

describe("micromamba on PATH", () => {
  function micromamba(script) {
    const bin = programs("bin", []);
    fs.writeFileSync(join(bin, "micromamba"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return { ...env, PATH: bin };
  }

  test("is preferred to the releases, and asked for conda-forge alone", async () => {
    const { etcd } = await findBinaries(
      micromamba(`
        for word; do case $word in --prefix=*) bin=\${word#*=}/bin;; esac; done
        mkdir -p "$bin" && cd "$bin" && touch etcd kube-apiserver && echo "$@" > asked`),
    );
    const asked = fs.readFileSync(join(dirname(etcd), "asked"), "utf8");
    expect(asked).toContain("--override-channels --channel conda-forge");
    expect(requests).toEqual([]);
  });

  test("has its failure reported", async () => {
    const finding = findBinaries(micromamba("echo nothing provides etcd >&2; exit 1"));
    await expect(finding).rejects.toThrow(/conda-forge.*exit code 1.*nothing provides etcd/s);
    expect(cached()).toEqual([]);
  });
});

test("the watch cache is trusted over an etcd that reports progress", () => {
  const versions = ["3.3.27", "3.4.30", "3.4.31", "3.5.12", "3.5.13", "3.6.0-rc.1", "4.0.0"];
  expect(versions.filter(reportsProgress)).toEqual(["3.4.31", "3.5.13", "3.6.0-rc.1", "4.0.0"]);
});
