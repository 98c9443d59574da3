import { encodeJson } from "../../runtime/meta/encode.js";
import { LineSplitter, readText } from "../../runtime/transport/body.js";
import { schemas } from "./servers.js";

const PATCHES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

const resources = schemas.flatMap((each) => each.resources).map((each) => each.resource);

/** Hides every status from the client, which would otherwise retry some answers and throw on others. */
const passEverything = async (request, next) => {
  const response = await next(request);
  return { ...response, status: 200, headers: { ...response.headers, code: response.status } };
};

/**
 * The API at HTTP level, with nothing between a test and the server. Answers are
 * `{ code, body, text, warnings }`, and all of them go into `transcript`.
 */
export function apiOn(base, namespace) {
  const connection = base.with({ middleware: [passEverything] });
  const transcript = [];

  function send(method, path, body, query, headers) {
    return connection.exchange({ method, path, body, query, headers }, async (response) => {
      const text = await readText(response.body);
      const { code, warning = [] } = response.headers;
      const warnings = [warning].flat().flatMap((each) => each.split(/, (?=299 - )/));
      const answer = { code, body: text.startsWith("{") ? JSON.parse(text) : text, warnings };
      transcript.push({ request: `${method} ${path}`, ...structuredClone(answer) });
      return { ...answer, text };
    });
  }

  async function watch(path, query, headers) {
    const body = await connection.stream({ path, query: { watch: true, ...query }, headers });
    const chunks = body[Symbol.asyncIterator]();
    const splitter = new LineSplitter();
    const unread = [];
    return {
      /** The next events, or fewer if the watch ends. Then it is closed. */
      async take(count) {
        while (unread.length < count) {
          const { done, value } = await chunks.next();
          if (done) break;
          splitter.feed(value, (line) => unread.push(JSON.parse(line)));
        }
        await chunks.return();
        const events = unread.slice(0, count);
        transcript.push(
          ...events.map(({ type, object }) => ({ request: `WATCH ${path}`, type, body: object })),
        );
        return events;
      },
    };
  }

  /** A client of a resource given as `plural`, `plural/version` or `plural.group`. */
  function client(id, where = namespace) {
    const { group, version, plural, kind, scope } = resources.find((each) =>
      [each.plural, `${each.plural}.${each.group}`].some(
        (name) => id === `${name}/${each.version}` || (id === name && each.version === "v1"),
      ),
    );
    const apiVersion = group ? `${group}/${version}` : version;
    const home = scope === "Namespaced" && where ? `/namespaces/${where}` : "";
    const path = `/${group ? "apis" : "api"}/${apiVersion}${home}/${plural}`;
    // Cluster-scoped objects are kept apart by their names.
    const name = scope === "Namespaced" ? "a" : `${namespace}-a`;
    const whole = (object) => ({
      apiVersion,
      kind,
      ...object,
      metadata: { name, ...object?.metadata },
    });
    const at = ({ name: own = name, sub, ...query } = {}) => [
      `${path}/${encodeURIComponent(own)}${sub ? `/${sub}` : ""}`,
      query,
    ];
    const named = (method, body, options, headers) => {
      const [target, query] = at({ name: body?.metadata?.name, ...options });
      return send(method, target, body, query, headers);
    };
    const patch = (type) => (body, options) =>
      named("PATCH", encodeJson(body), options, { "content-type": PATCHES[type] });
    return {
      path,
      name,
      create: (object, query) => send("POST", path, whole(object), query),
      /** Creates an object that a row builds on, and returns it. */
      async given(object, query) {
        const { code, body } = await this.create(object, query);
        if (code !== 201) throw new Error(`Could not create the ${kind}: ${body.message}`);
        return body;
      },
      get: (options, headers) => named("GET", undefined, options, headers),
      list: (query, headers) => send("GET", path, undefined, query, headers),
      watch: (query, headers) => watch(path, query, headers),
      put: (object, options) => named("PUT", whole(object), options),
      merge: patch("merge"),
      json: patch("json"),
      strategic: patch("strategic"),
      apply: (fieldManager, object, options) =>
        named(
          "PATCH",
          whole(object),
          { fieldManager, ...options },
          { "content-type": "application/apply-patch+yaml" },
        ),
      delete: (body, options) => named("DELETE", body, options),
      deleteAll: (query, body) => send("DELETE", path, body, query),
    };
  }

  return {
    namespace,
    transcript,
    send,
    watch,
    client,
    widgets: client("widgets"),
    gizmos: client("gizmos"),
    oldGizmos: client("gizmos/v1beta1"),
    rules: client("rules"),
    blobs: client("blobs"),
    maps: client("configmaps"),
    secrets: client("secrets"),
    services: client("services"),
    pods: client("pods"),
    deployments: client("deployments"),
    daemonsets: client("daemonsets"),
    statefulsets: client("statefulsets"),
    jobs: client("jobs"),
    cronjobs: client("cronjobs"),
  };
}

/** An API in a new namespace, with nothing in its transcript. */
export async function apiInNamespace(connection, namespace) {
  const body = { metadata: { name: namespace } };
  await connection.request({ method: "POST", path: "/api/v1/namespaces", body });
  return apiOn(connection, namespace);
}
