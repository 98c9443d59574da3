import { startControlPlane } from "kubeloom/testing";
import { jsonPatch } from "../../../runtime/apiserver/patch/json-patch.js";
import { apiOn } from "../api.js";
import { connectTo, startFake } from "../servers.js";
import { changesOf, picker } from "./changes.js";
import { without } from "./material.js";

/** A sample that configures admission must not make the server call anyone, or refuse the rest. */
const PLUGINS_OFF =
  "ServiceAccount,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy";
const DRY = { dryRun: "All" };

/** Sends a recorded request. */
export async function send(api, { method, path, body, query, type }) {
  const headers = type && { "content-type": `application/${type}` };
  const answer = await api.send(method, path, body, query, headers);
  api.transcript.length = 0;
  return { code: answer.code, body: answer.body };
}

/** Puts one sample through its life on the real server. Returns each request with its answer. */
async function exercise(real, ruleless, { object, resource, custom, node }, { seed, count }) {
  const home = resource.scope === "Namespaced" ? "/namespaces/default" : "";
  const collection = `/${resource.group ? "apis" : "api"}/${object.apiVersion}${home}/${resource.plural}`;
  const path = `${collection}/${encodeURIComponent(object.metadata.name)}`;
  const post = (body, query) => ({ method: "POST", path: collection, body, query });
  const patch = (type, body, query) => ({ method: "PATCH", path, type, body, query });
  const apply = (query) => patch("apply-patch+yaml", object, { fieldManager: "applier", ...query });
  const trials = [];
  const attempt = async (step, request, change) => {
    const answer = await send(real, request);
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

  const first = await send(real, post(object, DRY));
  // The server has its own of that name, or does not serve the kind.
  if (first.code === 409 || first.code === 404) return [];
  if (first.code < 400) {
    await attempt("apply", apply(DRY));
    await tryChanges("mistake", changesOf(object, node, { ...options, wrong: 3 }), (change) =>
      post(jsonPatch(structuredClone(object), [change]), DRY),
    );
  }
  const created = await attempt("create", post(object));
  if (created.code >= 400) return trials;

  if (custom) await send(ruleless, post(object));
  await tryChanges("update", changesOf(created.body, node, { ...options, wrong: 0 }), (change) =>
    patch("json-patch+json", [change], DRY),
  );
  await attempt("apply", apply());
  await attempt("apply", apply());

  const removal = { method: "DELETE", path, body: { propagationPolicy: "Background" } };
  for (const request of [removal, patch("merge-patch+json", { metadata: { finalizers: null } })]) {
    await attempt("remove", request);
    if (custom) await send(ruleless, request);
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
  return records;
}
