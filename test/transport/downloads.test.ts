import { createServer as createHttp } from "node:http";
import { createServer as createHttps } from "node:https";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { findInputs } from "../../generator/sources/inputs.js";
import { installFromReleases } from "../../runtime/testing/envtest/install.js";
import { webRequest } from "../../runtime/transport/network/web-request.js";
import { base64, credentialFolder, listen } from "../support/loopback.js";
import { NO_PROXIES, startProxy } from "./forward-proxy.js";
import { certify } from "./pki.js";

function answer({ url, headers }, response) {
  const { pathname, searchParams } = new URL(url, "http://files.kubeloom.test");
  if (pathname === "/go")
    return response.writeHead(302, { location: searchParams.get("to") }).end();
  if (pathname === "/loop") return response.writeHead(307, { location: "loop" }).end();
  if (pathname === "/gzip")
    return response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unpacked"));
  if (pathname === "/half") return response.write("half");
  if (pathname === "/cut") return response.write("half", () => response.destroy());
  response.end(headers.authorization ?? "releases: {}");
}

const root = await certify("root", { isCa: true });
const { chain, key } = await certify("files", {
  parent: root,
  hosts: ["files.kubeloom.test", "127.0.0.1"],
});
const secure = await listen(createHttps({ cert: chain, key }, answer));
const plain = await listen(createHttp(answer));
const proxy = await startProxy();
const folder = credentialFolder();
const named = `files.kubeloom.test:${secure.port}`;
const local = `127.0.0.1:${secure.port}`;

beforeEach(() => {
  const proxies = { ...NO_PROXIES, HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url };
  for (const [name, value] of Object.entries(proxies)) vi.stubEnv(name, value);
  vi.stubEnv("SSL_CERT_FILE", folder.write("roots", root.cert));
  proxy.asked.length = 0;
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => ([secure, plain, proxy].forEach(({ close }) => close()), folder.remove()));

async function download(url) {
  const [input] = await findInputs([url], folder.path);
  return String(await input.read());
}

test("CRDs and the control plane come through HTTPS_PROXY, under the system's roots", async () => {
  expect(await download(`https://${named}/crds.yaml`)).toBe("releases: {}");
  const installing = installFromReleases(
    { folder: folder.path },
    "1.34.0",
    `https://${named}/index`,
  );
  await expect(installing).rejects.toThrow("the index does not list");
  expect(proxy.asked).toEqual([`CONNECT ${named}`, `CONNECT ${named}`]);
});

test("a plain request is handed to HTTP_PROXY whole, and each redirect chooses its own way", async () => {
  const url = `http://files.kubeloom.test:${plain.port}/go?to=https://${local}/`;
  expect(await download(url)).toBe("releases: {}");
  expect(proxy.asked).toEqual([`GET ${url}`]);
});

test("a login in the URL follows redirects on its own origin only", async () => {
  const from = `https://me:p%40ss@${local}/go?to=`;
  expect(await download(`${from}/there`)).toBe(`Basic ${base64("me:p@ss")}`);
  expect(await download(`${from}https://${named}/there`)).toBe("releases: {}");
});

test("a compressed answer is unpacked", async () => {
  expect(await download(`https://${local}/gzip`)).toBe("unpacked");
});

test.for([
  ["/loop", "redirects more than 20 times"],
  [`/go?to=http://files.kubeloom.test:${plain.port}/`, "from https to plain http"],
  ["/go?to=ftp://127.0.0.1/", "no valid URL"],
  ["/cut", "aborted"],
])("%s is refused: %s", async ([path, message]) => {
  await expect(download(`https://${local}${path}`)).rejects.toThrow(message);
});

test("a server that the system does not trust is refused", async () => {
  vi.stubEnv("SSL_CERT_FILE", "");
  await expect(download(`https://${local}/`)).rejects.toThrow("certificate");
});

test("the signal ends a body that has stalled", async () => {
  const stop = new AbortController();
  const { body } = await webRequest(`https://${local}/half`, { signal: stop.signal });
  const reading = text(body);
  stop.abort(new Error("enough"));
  await expect(reading).rejects.toThrow("enough");
});
