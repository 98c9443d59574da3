import { createServer, request } from "node:http";
import { S3 } from "@aws-sdk/client-s3";
import { findCondition } from "kubeloom/controller";
import { configMaps, events } from "kubeloom/kubernetes/core/v1";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { buckets } from "../../generated/bucket/s3.example.com/v1/index.js";
import { Sandbox } from "../../runtime/testing/envtest/sandbox.js";
import { bundle } from "../../test/support/bundle.js";
import { describeUnless, describeWithPlane } from "../../test/support/control-plane.js";
import { listen } from "../../test/support/loopback.js";
import { noSeaweedFs, startSeaweedFs } from "../../test/support/seaweedfs.js";
import { clientOptions } from "./s3.js";
import { OWNER } from "./tags.js";

const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
/** Kills the operator at its reads too, and while it makes a lost bucket again. */
const everyStep = Boolean(process.env.KUBELOOM_BUCKET_EVERY_STEP);

function suite(plane) {
  let weed, proxy, built, sandbox, s3, client, maps, args, operator;
  /** Is told of each request that S3 has served, and withholds the answer by returning true. */
  let served;
  const output = [];

  beforeAll(async () => {
    sandbox = new Sandbox();
    await Promise.all([
      startSeaweedFs().then((started) => (weed = started)),
      bundle("examples/bucket/main.ts").then((made) => (built = made)),
      plane.apply("examples/bucket/manifests"),
    ]);
    const relay = (incoming, outgoing) => {
      const { method, url, headers } = incoming;
      const upstream = request(weed.endpoint + url, { method, headers }, (answer) => {
        if (served?.(method, url)) answer.resume();
        else answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
      });
      incoming.pipe(upstream.on("error", () => outgoing.destroy()));
    };
    proxy = await listen(createServer(relay));
    const access = { region: "us-east-1", credentials: weed.credentials, timeoutMs: 30_000 };
    s3 = new S3(clientOptions({ ...access, endpoint: weed.endpoint }));
    const settings = { ...access, endpoint: `http://127.0.0.1:${proxy.port}`, pollMs: 200 };
    const config = sandbox.write(
      "config.json",
      JSON.stringify({ leaderElection: false, settings }),
    );
    const kubeconfig = await plane.kubeconfigFor({ serviceAccount: "bucket", namespace: "bucket" });
    args = [built.path, "--kubeconfig", kubeconfig, "--config", config, "--log-level", "debug"];
    client = plane.connection.client(buckets, "default");
    maps = plane.connection.client(configMaps, "default");
  });
  afterEach(() => void (served = undefined));
  afterAll(() => Promise.all([sandbox?.close(), weed?.stop(), built?.remove(), proxy?.close()]));

  function start() {
    operator = sandbox.run(process.execPath, args, {}, { onLine: (line) => output.push(line) });
  }
  const running = () => operator ?? start();
  const reaches = (name, reason) =>
    client.waitFor(name, (bucket) => findCondition(bucket, "Ready")?.reason === reason);
  const gone = (name) => eventually(async () => expect(await client.find(name)).toBeUndefined());
  const create = (name, spec) => (running(), client.create({ metadata: { name }, spec }));
  const made = async (name, spec) => {
    await create(name, spec);
    return { Bucket: (await reaches(name, "Available")).spec.bucketName };
  };
  const named = async (name) =>
    ((await s3.listBuckets()).Buckets ?? []).filter(({ Name }) => Name.startsWith(`k8s-${name}-`));
  const tagsOf = async (bucket) =>
    Object.fromEntries((await s3.getBucketTagging(bucket)).TagSet.map((t) => [t.Key, t.Value]));
  const setTags = (bucket, tags) => {
    const TagSet = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
    return s3.putBucketTagging({ ...bucket, Tagging: { TagSet } });
  };

  /** Kills the operator once S3 has served a step, before it hears so, and starts another. */
  function killAtEachStep() {
    const steps = [];
    served = (method, url) => {
      const call = `${method} ${/tagging|versioning|versions|uploads/.exec(url) ?? "bucket"}`;
      const isWrite = method !== "GET";
      // A read is a new step if it follows another write than it did before.
      const step = isWrite ? call : `${call} after ${steps.findLast((s) => !s.startsWith("GET"))}`;
      if (steps.includes(step) || !(isWrite || everyStep)) return false;
      steps.push(step);
      void operator.kill("SIGKILL").then(start);
      return true;
    };
    return () => steps.filter((step) => !step.startsWith("GET"));
  }

  test("a bucket is made once, repaired and deleted, through kill -9 at each step", async () => {
    let kills = killAtEachStep();
    const spec = { versioning: true, tags: { team: "wéb 1" }, deletionPolicy: "Delete" };
    const bucket = await made("killed", spec);
    expect(kills()).toEqual(["PUT bucket", "PUT tagging", "PUT versioning"]);
    expect(await named("killed")).toMatchObject([{ Name: bucket.Bucket }]);
    expect((await maps.get("killed-bucket")).data.BUCKET_NAME).toBe(bucket.Bucket);

    const tags = await tagsOf(bucket);
    if (everyStep) {
      kills = killAtEachStep();
      await s3.deleteBucket(bucket);
      await eventually(async () => expect(await tagsOf(bucket)).toEqual(tags));
      await reaches("killed", "Available");
      expect(kills()).toEqual(["PUT bucket", "PUT tagging", "PUT versioning"]);
    }

    kills = killAtEachStep();
    await setTags(bucket, { ...tags, team: "other", cost: "42" });
    await eventually(async () => expect(await tagsOf(bucket)).toEqual({ ...tags, cost: "42" }));
    await client.delete("killed");
    await gone("killed");
    expect([kills(), await named("killed")]).toEqual([["PUT tagging", "DELETE bucket"], []]);
  });

  test("a bucket is kept by default, even if its object went before it was tagged", async () => {
    const killed = new Promise((resolve) => {
      served = (method) => method === "PUT" && (resolve(operator.kill("SIGKILL")), true);
    });
    const { metadata } = await create("kept", {});
    await killed;
    await client.delete("kept");
    served = undefined;
    start();
    await gone("kept");
    const [{ Name }] = await named("kept");
    expect(await tagsOf({ Bucket: Name })).toMatchObject({ [OWNER]: metadata.uid });
  });

  test("Delete waits for uploads, objects, old versions and delete markers", async () => {
    const bucket = await made("full", { deletionPolicy: "Delete" });
    const object = { ...bucket, Key: "a/b" };
    const polls = async () => {
      let listings = 0;
      served = (_, url) => void (listings += Number(url.includes("versions")));
      await eventually(() => expect(listings).toBeGreaterThan(1));
      expect(await named("full")).toHaveLength(1);
    };
    const { UploadId } = await s3.createMultipartUpload(object);
    await client.delete("full");
    await reaches("full", "NotEmpty");
    await s3.putObject({ ...object, Body: "data" });
    await s3.abortMultipartUpload({ ...object, UploadId });
    await polls();
    await s3.putBucketVersioning({ ...bucket, VersioningConfiguration: { Status: "Enabled" } });
    const marker = await s3.deleteObject(object);
    await polls();
    await s3.deleteObject({ ...object, VersionId: "null" });
    await polls();
    await s3.deleteObject({ ...object, VersionId: marker.VersionId });
    await gone("full");
    expect(await named("full")).toEqual([]);
  });

  test("tags that S3 refuses leave the bucket owned and versioned, and hold up no deletion", async () => {
    const tags = Object.fromEntries([..."abcdefgh"].map((key) => [key, "1"]));
    const { metadata } = await create("tagged", { tags, versioning: true });
    const bucket = { Bucket: (await reaches("tagged", "S3Failed")).spec.bucketName };
    await client.delete("tagged");
    await gone("tagged");
    expect(await tagsOf(bucket)).toMatchObject({ [OWNER]: metadata.uid });
    expect((await s3.getBucketVersioning(bucket)).Status).toBe("Enabled");
  });

  test("a lost bucket is made again, but one that someone else made is not taken over", async () => {
    const bucket = await made("remade", { deletionPolicy: "Delete" });
    const tags = await tagsOf(bucket);
    await s3.deleteBucket(bucket);
    await eventually(async () => expect(await tagsOf(bucket)).toEqual(tags));
    await reaches("remade", "Available");

    await operator.kill("SIGKILL");
    await s3.deleteBucket(bucket);
    await s3.createBucket(bucket);
    start();
    await reaches("remade", "NotOwned");
    expect(await maps.find("remade-bucket")).toBeUndefined();
    const unbind = client.patch("remade", { spec: { bucketName: null } });
    await expect(unbind).rejects.toThrow("cannot be removed");
    const stale = client.patch("remade", { metadata: { uid: "a-predecessor" } });
    await expect(stale).rejects.toThrow(/uid/i);
    await client.delete("remade");
    await gone("remade");
    await expect(tagsOf(bucket)).rejects.toMatchObject({ name: "NoSuchTagSet" });
  });

  test("an outage shows, loses nothing, and is caught up with", async () => {
    const steady = await made("steady", { versioning: true });
    await made("doomed", { deletionPolicy: "Delete" });
    const published = await maps.get("steady-bucket");
    await weed.kill();
    await client.patch("steady", { spec: { versioning: false } });
    await client.delete("doomed");
    await create("late", {});
    for (const name of ["steady", "doomed", "late"]) await reaches(name, "S3Failed");

    await weed.restart();
    for (const name of ["steady", "late"]) await reaches(name, "Available");
    await gone("doomed");
    expect([await named("doomed"), await maps.get("steady-bucket")]).toEqual([[], published]);
    expect((await s3.getBucketVersioning(steady)).Status).toBe("Suspended");

    const methods = [];
    served = (method) => void methods.push(method);
    await eventually(() => expect(methods.length).toBeGreaterThan(8));
    expect(new Set(methods)).toEqual(new Set(["GET"]));

    const lists = [client, maps, plane.connection.client(events, "default")].map((c) => c.list());
    const shown = JSON.stringify([output, await Promise.all(lists)]);
    expect(shown).toContain("S3 could not read the tags");
    for (const key of Object.values(weed.keys)) expect(shown).not.toContain(key);
  });
}

describeUnless(noSeaweedFs, "the Bucket operator on SeaweedFS", () =>
  describeWithPlane("in a cluster", { crds: ["examples/bucket/manifests/crds"] }, suite),
);
