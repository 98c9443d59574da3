import { createSecureServer } from "node:http2";
import { Readable } from "node:stream";
import { createCertificateAuthority } from "../../../runtime/testing/envtest/certificates.js";
import { base64, credentialFolder, listen } from "../../support/loopback.js";

const line = (type: string, object: string) => `{"type":"${type}","object":${object}}\n`;

/** A server that plays objects back faster than an apiserver makes them. `object(index)` gives one as JSON. */
export async function startReplay(count: number, object: (index: number) => string) {
  const ca = await createCertificateAuthority();
  const watches = new Set<NodeJS.WritableStream>();
  const end = JSON.stringify({
    metadata: { resourceVersion: "1", annotations: { "k8s.io/initial-events-end": "true" } },
  });

  function* streamingList() {
    for (let index = 0; index < count; index++) yield line("ADDED", object(index));
    yield line("BOOKMARK", end);
  }

  const server = createSecureServer(
    { ...(await ca.issueServer()), allowHTTP1: true, maxSessionMemory: 1000 },
    (request, response) => {
      const { pathname, searchParams } = new URL(request.url, "https://replay");
      response.setHeader("content-type", "application/json");
      if (pathname.startsWith("/version")) return response.end("{}");
      if (!searchParams.has("watch")) {
        const items = Array.from({ length: count }, (_, index) => object(index));
        return response.end(
          `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[${items}]}`,
        );
      }
      watches.add(response.on("close", () => watches.delete(response)));
      if (searchParams.has("sendInitialEvents"))
        Readable.from(streamingList()).pipe(response, { end: false });
      else response.flushHeaders();
    },
  );
  const listener = await listen(server);
  const folder = credentialFolder();
  return {
    kubeconfig: folder.kubeconfig(
      {
        server: `https://127.0.0.1:${listener.port}`,
        "certificate-authority-data": base64(ca.cert),
      },
      { token: "none" },
    ),
    /** Sends later versions of objects on every open watch. */
    modify(objects: readonly string[]) {
      for (const watch of watches)
        Readable.from(objects)
          .map((each) => line("MODIFIED", each))
          .pipe(watch, { end: false });
    },
    [Symbol.dispose]: () => (listener.close(), folder.remove()),
  };
}
