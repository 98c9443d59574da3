import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import fc from "fast-check";

const group = "hooks.example.com";

/** One version of an open custom resource. */
export const widgets = (version = "v1") => ({
  group,
  version,
  kind: "Widget",
  plural: "widgets",
  scope: "Namespaced",
  subresources: ["status"],
});

export const widget = (spec, metadata = {}, version = "v1") => ({
  apiVersion: `${group}/${version}`,
  kind: "Widget",
  metadata: { name: "one", ...metadata },
  spec,
});

/** The AdmissionReview of a Widget's creation. */
export const admissionReview = (object, request = {}) => ({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  request: {
    uid: "u-1",
    operation: "CREATE",
    kind: { group, version: "v1", kind: "Widget" },
    resource: { group, version: "v1", resource: "widgets" },
    userInfo: {},
    object,
    oldObject: null,
    ...request,
  },
});

/** Replaces a folder's key pair as the kubelet does, by swapping the link `..data`. */
export function mountKeyPair(folder, { cert, key }) {
  const version = `..${randomUUID()}`;
  mkdirSync(join(folder, version));
  writeFileSync(join(folder, version, "tls.crt"), cert);
  writeFileSync(join(folder, version, "tls.key"), key);
  const link = (target, name) => {
    rmSync(join(folder, "..next"), { force: true });
    symlinkSync(target, join(folder, "..next"));
    renameSync(join(folder, "..next"), join(folder, name));
  };
  link(version, "..data");
  for (const name of ["tls.crt", "tls.key"]) link(`..data/${name}`, name);
}

/** The serial number of the certificate that a loopback server presents to a new connection. */
export function servedSerial(port, ca) {
  return new Promise((resolve, reject) => {
    const socket = connect({ host: "127.0.0.1", port, ca }, () => {
      resolve(socket.getPeerX509Certificate().serialNumber);
      socket.end();
    });
    socket.on("error", reject);
  });
}

// Few keys and values, so that two random values have much in common.
const key = fc.constantFrom(
  "a",
  "b",
  "name",
  "",
  "a/b",
  "~0",
  "-",
  "0",
  "__proto__",
  "constructor",
);

/** JSON objects with awkward keys. */
export const jsonObject = fc
  .letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, 1.5, "x", "y", "", true, null),
      fc.array(tie("value"), { maxLength: 5 }),
      tie("object"),
    ),
    object: fc.array(fc.tuple(key, tie("value")), { maxLength: 4 }).map(Object.fromEntries),
  }))
  .object.map((value) => JSON.parse(JSON.stringify(value)));
