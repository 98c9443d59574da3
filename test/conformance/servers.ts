import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { connect } from "kubeloom";
import { schemas as builtIns } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { resourceSchemaOf } from "../../runtime/manifests/crd-resources.js";
import { parseManifests, readCrd } from "../../runtime/manifests/index.js";

export const crdFile = fileURLToPath(new URL("fixtures/crds.yaml", import.meta.url));

/** What the generator would write for a file of CRDs, without the seconds that it takes to load. */
export function schemasOf(file) {
  const crds = parseManifests(readFileSync(file), file).map(readCrd);
  const resources = crds.flatMap(({ spec }) =>
    spec.versions.map((each) => resourceSchemaOf(spec, each)),
  );
  return { resources, definitions: {} };
}

export const schemas = [builtIns, schemasOf(crdFile)];

const logger = { debug() {}, info() {}, warn() {}, error() {} };

/** A new fake, set up like a bare apiserver unless told otherwise. */
export function startFake(options = {}) {
  const server = new FakeServer({
    schemas,
    garbageCollection: false,
    requireNamespaces: true,
    ...options,
  });
  return { connection: server.connect({ logger }), compact: async () => server.compact() };
}

export const connectTo = (plane) => connect({ kubeconfig: plane.kubeconfigPath, logger });
