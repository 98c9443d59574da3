import { startControlPlane } from "kubeloom/testing";
import { jsonPatch } from "../../../runtime/apiserver/patch/json-patch.js";
import { apiVersionOf } from "../../../runtime/meta/resource.js";
import { apiOn } from "../api.js";
import { connectTo, startFake } from "../servers.js";
import { changesOf, picker, rulesOf } from "./changes.js";
import { without } from "./material.js";
import { objectsFor, ruledPlaces } from "./rules.js";

/** A sample that configures admission must not make the server call anyone, or refuse the rest. */
const PLUGINS_OFF =
  "ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy";
/** No server sends this code. It counts as a refusal, with nothing to compare. */
export const DROPPED = 599;
const DRY = { dryRun: "All" };

/** Makes the last apply an old one. The server ignores a write that changes nothing but that time. */
const BACKDATING = [
  { op: "add", path: "/metadata/managedFields/0/time", value: "2020-01-01T00:00:00Z" },
  {
    op: "add",
    path: "/metadata/ownerReferences",
    value: [{ apiVersion: "v1", kind: "Node", name: "a", uid: "a" }],
  },
];

/** Sends a recorded request. */
export async function send(api, { method, path, body, query, type }) {
  const headers = type && { "content-type": `application/${type}` };
  const answer = await api.send(method, path, body, query, headers);
  api.transcript.length = 0;
  return { code: answer.code, body: answer.body };
}

/** Like `send`. The server drops the connection when a handler panics, which gives the code `DROPPED`. */
async function ask(real, request) {
  try {
    return await send(real, request);
  } catch (error) {
    // A server that has died ends the run.
    await send(real, { method: "GET", path: "/version" });
    return { code: DROPPED, body: { message: error.message } };
  }
}

/** Puts one sample through its life on the real server. Returns each request with its answer. */
async function exercise(real, ruleless, { object, resource, custom, node }, { seed, count }) {
  const home = resource.scope === "Namespaced" ? "/namespaces/default" : "";
  const collection = `/${resource.group ? "apis" : "api"}/${object.apiVersion}${home}/${resource.plural}`;
  const path = `${collection}/${encodeURIComponent(object.metadata.name)}`;
  const post = (body, query) => ({ method: "POST", path: collection, body, query });
  const patch = (type, body, query) => ({ method: "PATCH", path, type, body, query });
  const apply = (body, query) =>
    patch("apply-patch+yaml", body, { fieldManager: "applier", ...query });
  const trials = [];
  const attempt = async (step, request, change) => {
    const answer = await ask(real, request);
    trials.push({ step, request, change, answer });
    return answer;
  };

  const pick = picker(`${seed} ${JSON.stringify(object)}`);
  const options = { pick, count: custom ? count * 3 : count, nearRules: custom };
  /** Of a custom resource's changes, those that only a CEL rule could refuse. */
  const tryChanges = async (step, changes, requestOf) => {
    for (const change of changes) {
      const request = requestOf(change);
      if (!custom || (await send(ruleless, request)).code < 400)
        await attempt(step, request, change);
    }
  };

  const first = await ask(real, post(object, DRY));
  // The server has its own of that name, or does not serve the kind.
  if (first.code === 409 || first.code === 404) return [];
  if (first.code < 400) {
    await attempt("apply", apply(object, DRY));
    await tryChanges("mistake", changesOf(object, node, { ...options, wrong: 3 }), (change) =>
      post(jsonPatch(structuredClone(object), [change]), DRY),
    );
  }
  const created = await attempt("create", post(object));
  if (created.code >= 400) return trials;

  if (custom) await send(ruleless, post(object));
  // The fake's object has other addresses and node ports, so no update may quote them.
  const updates = changesOf(created.body, node, { ...options, wrong: 0 }).filter(
    ({ path, value }) => !/(clusterIPs",\[|nodePort":)/.test(JSON.stringify([path, value])),
  );
  await tryChanges("update", updates, (change) => patch("json-patch+json", [change], DRY));
  // Whether an apply that changes nothing gives a new version depends on its empty lists, and on
  // whether it comes in a later second than the one before.
  const emptyLists = trials
    .filter(
      ({ step, change, answer }) => step === "mistake" && answer.code < 400 && change.op === "add",
    )
    .map(({ change }) => change)
    .filter(({ value }) => value?.length === 0 && Array.isArray(value));
  const configuration = custom ? object : jsonPatch(structuredClone(object), emptyLists);
  await attempt("apply", apply(configuration));
  await attempt("chore", patch("json-patch+json", BACKDATING));
  await attempt("apply", apply(configuration));

  const removal = { method: "DELETE", path, body: { propagationPolicy: "Background" } };
  for (const request of [removal, patch("merge-patch+json", { metadata: { finalizers: null } })]) {
    await attempt("chore", request);
    if (custom) await send(ruleless, request);
  }
  return trials;
}

/** Tries objects that are made for the rules at one place of a kind: as new ones, and as updates. */
async function exerciseRules(real, ruleless, { resource, schema }, place, { seed, count }) {
  const [apiVersion, { kind }, { route }] = [apiVersionOf(resource), resource, place];
  const home = resource.scope === "Namespaced" ? "/namespaces/default" : "";
  const collection = `/apis/${apiVersion}${home}/${resource.plural}`;
  const pick = picker(`${seed} ${kind} ${route}`);
  const make = (at, number) => objectsFor({ apiVersion, kind, schema }, at, pick, number);
  const objects = make(place, count * (1 + rulesOf(place).length));
  const trials = [];
  /** Whether the server takes a request. One that more than a rule could refuse is not sent. */
  const attempt = async (step, request) => {
    const isDry = request.query === DRY;
    if (step !== "remove" && (await send(ruleless, { ...request, query: DRY })).code >= 400)
      return false;
    const answer = await ask(real, request);
    trials.push({ step, request, change: request.body, answer });
    if (!isDry && answer.code < 400) await send(ruleless, request);
    return answer.code < 400;
  };

  const isStatus = route[0] === "status" && resource.subresources?.includes("status");
  const accepted = [];
  for (const body of isStatus ? make({ route: ["spec"] }, count) : objects)
    if (await attempt("mistake", { method: "POST", path: collection, body, query: DRY }))
      accepted.push(body);
  if (!isStatus && !rulesOf(place).some(({ rule }) => rule.includes("oldSelf"))) return trials;

  const key = isStatus ? "status" : "spec";
  for (const body of accepted.slice(0, isStatus ? 1 : 3)) {
    const path = `${collection}/${encodeURIComponent(body.metadata.name)}`;
    await attempt("create", { method: "POST", path: collection, body });
    for (const { [key]: value = {} } of objects) {
      const patch = {
        method: "PATCH",
        type: "json-patch+json",
        body: [{ op: "add", path: `/${key}`, value }],
      };
      await attempt(
        "update",
        isStatus ? { ...patch, path: `${path}/status` } : { ...patch, path, query: DRY },
      );
    }
    await attempt("remove", { method: "DELETE", path });
  }
  return trials;
}

/** What a real apiserver answers to each sample, and to `count` mistakes and updates of it. */
export async function record({ crds, schemas, samples }, options) {
  const apiServerFlags = [`--disable-admission-plugins=${PLUGINS_OFF}`];
  await using plane = await startControlPlane({ crds, apiServerFlags, timeoutMs: 300_000 });
  await using connection = await connectTo(plane);
  const real = apiOn(connection);
  const bare = without("x-kubernetes-validations", schemas);
  const ruleless = apiOn(startFake({ schemas: bare }).connection);
  const records = [];
  for (const sample of samples) {
    const { object, custom, placeOf } = sample;
    const trials = await exercise(real, ruleless, sample, options);
    records.push({ object, custom, place: placeOf(), trials });
  }
  const seen = new Set();
  for (const source of schemas.flatMap(({ resources }) =>
    resources.filter(({ custom }) => custom),
  )) {
    for (const place of ruledPlaces(source.schema)) {
      // Versions and kinds share most of their types.
      if (seen.size === seen.add(JSON.stringify(place.schema)).size) continue;
      const { kind, version } = source.resource;
      const trials = await exerciseRules(real, ruleless, source, place, options);
      const where = `${kind} ${version} .${place.route.join(".")}`;
      records.push({ object: { kind }, custom: true, place: where, rules: rulesOf(place), trials });
    }
  }
  return records;
}
