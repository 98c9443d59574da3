import { createServer as createHttp } from "node:http";
import { createSecureServer } from "node:http2";
import { createServer as createHttps } from "node:https";
import { text } from "node:stream/consumers";
import { connect } from "kubeloom";
import { createCertificateAuthority } from "../../runtime/testing/envtest/certificates.js";
import { onTestFinished } from "vitest";
import { base64, credentialFolder, listen } from "../support/loopback.js";
import { recordingLogger } from "../support/recorders.js";

export const ca = await createCertificateAuthority();
const serving = await ca.issueServer();

export const PROTOCOLS = ["HTTP/2", "HTTP/1.1", "plain HTTP"];

/** A server for one test that records requests, and by default answers each with `{}`. */
export async function standIn(
  handle = (_request, response) => response.end("{}"),
  { protocol = "HTTP/2", ...options } = {},
) {
  const requests = [];
  const onRequest = async (request, response) => {
    const { method, url, headers, socket } = request;
    const seen = {
      method,
      url,
      headers,
      client: socket.getPeerCertificate?.().subject?.CN,
      body: "",
    };
    const count = requests.push(seen);
    seen.body = await text(request).catch(() => "");
    handle(request, response, count);
  };
  const tls = { ...serving, ca: ca.cert, requestCert: true, rejectUnauthorized: false, ...options };
  const server = {
    "HTTP/2": createSecureServer,
    "HTTP/1.1": createHttps,
    "plain HTTP": createHttp,
  }[protocol](tls, onRequest);
  const listener = await listen(server);
  const folder = credentialFolder();
  const logger = recordingLogger();
  const url = `${protocol === "plain HTTP" ? "http" : "https"}://127.0.0.1:${listener.port}`;
  const cluster = { server: url, "certificate-authority-data": base64(ca.cert) };
  onTestFinished(() => (listener.close(), folder.remove()));

  async function open({ user, cluster: changes, ...settings } = {}) {
    const connection = await connect({
      kubeconfig: folder.kubeconfig({ ...cluster, ...changes }, user),
      logger,
      ...settings,
    });
    onTestFinished(() => connection.close());
    return connection;
  }
  return { ...listener, server, url, cluster, requests, folder, logger, open };
}

/** Ends a response with a status code. */
export const refuse = (response, code, headers = {}) => response.writeHead(code, headers).end("no");

export const get = { method: "GET", path: "/x" };

/** The bearer token of each request that a stand-in got. */
export const tokensOf = ({ requests }) =>
  requests.map(({ headers }) => headers.authorization?.replace("Bearer ", ""));
