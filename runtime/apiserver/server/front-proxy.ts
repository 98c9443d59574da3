import { X509Certificate } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { unescape } from "node:querystring";
import type { TLSSocket } from "node:tls";
import type { InformerCache } from "../../cache/informer-cache.js";
import type { KubernetesObject } from "../../meta/object.js";
import type { Resource } from "../../meta/resource.js";
import type { Listener } from "../../serving/listener.js";
import type { UserInfo } from "../../serving/user.js";
import { parseJson } from "../../util/errors.js";
import type { Logger } from "../../util/logger.js";

type Data = Readonly<Record<string, string | undefined>>;

const configMaps: Resource<KubernetesObject & { data?: Data }, "Namespaced"> = {
  group: "",
  version: "v1",
  kind: "ConfigMap",
  plural: "configmaps",
  scope: "Namespaced",
};

/** Where the main apiserver publishes how to recognise it. */
const NAMESPACE = "kube-system";
const NAME = "extension-apiserver-authentication";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The extended key usage of a TLS client. */
const CLIENT_AUTH = "1.3.6.1.5.5.7.3.2";

interface Trust {
  /** In PEM. There is at least one. */
  readonly authorities: readonly string[];
  /** Empty allows any name, as in Kubernetes. */
  readonly names: readonly string[];
  readonly headers: { readonly [Part in keyof UserInfo]-?: readonly string[] };
}

/** A client certificate that one of the authorities signed. */
interface Peer {
  readonly name: unknown;
  readonly expires: number;
}

/** Recognises the main apiserver by its client certificate, and reads whom it speaks for. */
export class FrontProxy {
  readonly #logger: Logger;
  readonly #peers = new WeakMap<TLSSocket, Peer>();
  readonly #read: () => Data | undefined;
  #trust: Trust | undefined;
  #listener: Listener | undefined;

  /** Adds its informer to a cache that has yet to start. */
  constructor(cache: InformerCache, logger: Logger) {
    this.#logger = logger;
    const scope = { namespace: NAMESPACE, fieldSelector: `metadata.name=${NAME}` };
    const { informer, lister } = cache.informer(configMaps, scope);
    this.#read = () => lister.namespace(NAMESPACE).get(NAME)?.data;
    // A deletion changes nothing: it is how an old authority is dropped, and the apiserver writes it again at once.
    informer.addEventHandler({
      onAdd: ({ data }) => this.#follow(data),
      onUpdate: (_, { data }) => this.#follow(data),
    });
  }

  /** From now on, has a listener check client certificates against the authorities. */
  attach(listener: Listener): void {
    this.#listener = listener;
    this.#follow(this.#read());
  }

  /** The user that a request's headers name, if the main apiserver sent it. */
  userOf(request: IncomingMessage): UserInfo | undefined {
    const trust = this.#trust;
    if (!trust || !this.#isProxy(request.socket as TLSSocket, trust)) return undefined;
    const all = request.headersDistinct;
    const valuesOf = (headers: readonly string[]): string[] =>
      headers.flatMap((header) => all[header] ?? []).flatMap((value) => asUtf8(value) || []);
    const [username] = valuesOf(trust.headers.username);
    if (!username) return undefined;
    const [uid] = valuesOf(trust.headers.uid);
    const extra = Object.keys(all).flatMap((header) => {
      const prefix = trust.headers.extra.find((each) => header.startsWith(each));
      return prefix ? [[unescape(header.slice(prefix.length)), valuesOf([header])] as const] : [];
    });
    return {
      username,
      ...(uid && { uid }),
      groups: withAuthenticated(username, valuesOf(trust.headers.groups)),
      ...(extra.length > 0 && { extra: Object.fromEntries(extra) }),
    };
  }

  #isProxy(socket: TLSSocket, { authorities, names }: Trust): boolean {
    const peer = this.#peers.get(socket) ?? peerOf(socket, authorities);
    if (!peer) return false;
    this.#peers.set(socket, peer);
    return Date.now() < peer.expires && (names.length === 0 || names.includes(peer.name as string));
  }

  #follow(data: Data | undefined): void {
    const listener = this.#listener;
    if (!listener) return;
    const before = this.#trust?.authorities ?? [];
    try {
      this.#trust = trustOf(data ?? {});
    } catch (err) {
      this.#trust = undefined;
      const message = `ConfigMap ${NAMESPACE}/${NAME} is unusable, so requests through the main apiserver are refused`;
      return this.#logger.error({ err }, message);
    }
    const { authorities } = this.#trust;
    if (authorities.join() === before.join()) return;
    listener.use({ ca: authorities.join("\n") });
    // A connection stays as it was judged: by an authority that is now gone, or by Node's own if there was none.
    if (before.length === 0 || before.some((each) => !authorities.includes(each)))
      listener.dropConnections();
    this.#logger.info({ count: authorities.length }, "Trusting the request-header authorities");
  }
}

function peerOf(socket: TLSSocket, authorities: readonly string[]): Peer | undefined {
  // A resumed session counts as authorized even if it had no certificate.
  const { raw, subject, valid_to } = socket.getPeerCertificate() ?? {};
  if (!raw) return undefined;
  const isSigned =
    socket.authorized || authorities.some((each) => isClientOf(each, new X509Certificate(raw)));
  return isSigned ? { name: subject?.CN, expires: Date.parse(valid_to) } : undefined;
}

/**
 * Whether an authority itself signed a client's certificate. Go accepts two such cases that OpenSSL
 * does not: an authority that is no root, and the second of two with one name, as after a rotation.
 */
function isClientOf(pem: string, client: X509Certificate): boolean {
  const authority = new X509Certificate(pem);
  const isCurrent = ({ validFrom, validTo }: X509Certificate): boolean =>
    Date.parse(validFrom) <= Date.now() && Date.now() < Date.parse(validTo);
  return (
    authority.ca &&
    client.checkIssued(authority) &&
    client.verify(authority.publicKey) &&
    (client.keyUsage?.includes(CLIENT_AUTH) ?? true) &&
    [authority, client].every(isCurrent)
  );
}

/** As Go's servers do. The main apiserver asks for OpenAPI as a user with no groups, and relies on it. */
function withAuthenticated(username: string, groups: string[]): string[] {
  const isSettled = groups.some((group) => /^system:(un)?authenticated$/.test(group));
  return isSettled || username === "system:anonymous"
    ? groups
    : [...groups, "system:authenticated"];
}

/** Node reads a header as Latin-1, while Go sends a name's UTF-8. */
function asUtf8(value: string): string {
  return /[^ -~]/.test(value) ? Buffer.from(value, "latin1").toString() : value;
}

function trustOf(data: Data): Trust {
  const listAt = (name: string): string[] => {
    const key = `requestheader-${name}`;
    const list = parseJson(data[key] || "[]", key) ?? [];
    if (Array.isArray(list) && list.every((each) => typeof each === "string")) return list;
    throw new TypeError(`${key} is not a list of strings`);
  };
  const headersAt = (name: string): string[] => listAt(name).map((each) => each.toLowerCase());
  const found = data["requestheader-client-ca-file"]?.match(CERTIFICATE);
  if (!found) throw new Error("It has no requestheader-client-ca-file: is aggregation turned on?");
  return {
    authorities: found.map((pem) => new X509Certificate(pem).toString()),
    names: listAt("allowed-names"),
    headers: {
      username: headersAt("username-headers"),
      uid: headersAt("uid-headers"),
      groups: headersAt("group-headers"),
      extra: headersAt("extra-headers-prefix"),
    },
  };
}
