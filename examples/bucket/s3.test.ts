import { createServer } from "node:http";
import { inspect } from "node:util";
import * as v from "valibot";
import { expect, onTestFinished, test } from "vitest";
import { credentialFolder, listen } from "../../test/support/loopback.js";
import { s3Store } from "./s3.js";
import { settings } from "./settings.js";

const failure = (code) => `<Error><Code>${code}</Code><Message>Key FIRSTKEY</Message></Error>`;

async function start(answer, { timeoutMs = 60_000, signal = new AbortController().signal } = {}) {
  const [folder, requests] = [credentialFolder(), []];
  folder.write("accessKeyId", "FIRSTKEY\r\n");
  folder.write("secretAccessKey", "secret\n");
  const server = await listen(
    createServer((request, response) => (requests.push(request), answer(response))),
  );
  onTestFinished(() => (server.close(), folder.remove()));
  const endpoint = `http://127.0.0.1:${server.port}`;
  const connect = () =>
    s3Store({ endpoint, region: "eu-west-1", credentials: folder.path, timeoutMs });
  return { folder, requests, connect, bucket: connect().bucket("photos", signal) };
}

test.for([
  [404, "", /HTTP 404/],
  [404, "<html>No such route</html>", /HTTP 404/],
  [503, "upstream is down", /HTTP 503/],
  [403, failure("InvalidAccessKeyId"), /InvalidAccessKeyId/],
])("%i %j is a failure that quotes nothing, not a missing bucket", async ([code, body, text]) => {
  const { bucket } = await start((response) => response.writeHead(code).end(body));
  const error = await bucket.tags().catch((thrown) => thrown);
  expect(error.message).toMatch(text);
  expect(error.refused).toBe(code < 500);
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain("FIRSTKEY");
});

test("a page that is no listing does not make a bucket empty", async () => {
  const listing = "<Result><IsTruncated>false</IsTruncated></Result>";
  for (const broken of ["uploads", "versions", "neither"]) {
    const { bucket } = await start((response) =>
      response.end(response.req.url.includes(broken) ? "<html><p>Back soon</p></html>" : listing),
    );
    expect(await bucket.isEmpty()).toBe(broken === "neither");
  }
});

test("a call that gets no answer ends at its timeout, or when it is cancelled", async () => {
  const slow = await start(() => {}, { timeoutMs: 20 });
  await expect(slow.bucket.tags()).rejects.toMatchObject({ code: "ETIMEDOUT" });
  const stopping = new AbortController();
  const { bucket } = await start(() => stopping.abort(new Error("stopped")), stopping);
  await expect(bucket.tags()).rejects.toThrow("stopped");
});

test("a changed key is used at once", async () => {
  const { bucket, folder, requests } = await start((response) => response.end());
  await bucket.create();
  folder.write("accessKeyId", "SECONDKEY");
  await bucket.create();
  const keys = requests.map(({ headers }) => /Credential=(\w+)\//.exec(headers.authorization)[1]);
  expect(keys).toEqual(["FIRSTKEY", "SECONDKEY"]);
});

test("no call looks for AWS's variables, or for the files that they name", async () => {
  const { connect, requests } = await start((response) => response.end());
  const read = new Set();
  // If the SDK does look, it finds only this and so still asks no metadata service.
  const env = { AWS_EC2_METADATA_DISABLED: "true" };
  const real = process.env;
  process.env = new Proxy(env, { get: (_, name) => (read.add(name), env[name]) });
  onTestFinished(() => void (process.env = real));
  const bucket = connect().bucket("photos", new AbortController().signal);
  for (const call of ["create", "tags", "versioning", "isEmpty", "delete"]) await bucket[call]();
  await bucket.setTags(new Map([["a", "b"]]));
  await bucket.setVersioning("Enabled");
  expect(requests).toHaveLength(7);
  expect([...read].filter((name) => /AWS|AMZN|HOME/.test(String(name)))).toEqual([]);
});

test.for(["https://me:hunter2@s3.test", "https://s3.test?token=hunter2", "s3.test/hunter2"])(
  "the endpoint %s is refused, and not quoted",
  (endpoint) => {
    const { issues } = v.safeParse(settings, { endpoint, region: "a", credentials: "/etc/s3" });
    expect(issues.map(({ message }) => message)).toEqual([expect.not.stringContaining("hunter2")]);
  },
);
