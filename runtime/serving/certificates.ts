import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import type { Registry } from "prom-client";
import { messageOf } from "../util/errors.js";
import { deepEqual } from "../util/json.js";
import type { Logger } from "../util/logger.js";
import { loadPrometheus, sharedFamily } from "../util/metrics.js";
import { sleep } from "../util/signals.js";

/** What a TLS server presents, and whom it trusts, in PEM. */
export interface Credentials {
  readonly cert: string;
  readonly key: string;
  readonly ca?: string;
}

/** Where a server's certificate comes from. */
export interface CertificateSource {
  /** Gives the one to start with. */
  read(signal: AbortSignal): Promise<Credentials>;
  /** Hands over each later one until `signal` aborts. */
  follow(
    use: (credentials: Credentials) => void,
    logger: Logger,
    signal: AbortSignal,
  ): Promise<void>;
  /** Told of some `Apis` that are served with it, whose APIServices are to trust it. */
  addApis?(apis: object): void;
}

/** Polled, because the kubelet swaps a symbolic link above the files, which watchers miss. */
const POLL_MS = 1000;

/** The files of a mounted `kubernetes.io/tls` Secret. */
export class CertificateFiles implements CertificateSource {
  /** How often the files had changed, and how often they were then unusable. */
  readonly reads = { total: 0, failed: 0 };
  readonly #title: string;
  readonly #folder: string;
  readonly #clientCaFile: string | undefined;
  #current: Credentials | undefined;

  /** `title` is what messages call the server. */
  constructor(title: string, folder: string, clientCaFile: string | undefined) {
    this.#title = title;
    this.#folder = folder;
    this.#clientCaFile = clientCaFile;
  }

  /** Reads and checks the files. Gives the same object for as long as they do not change. */
  async read(): Promise<Credentials> {
    try {
      const found: Credentials = {
        cert: await readFile(join(this.#folder, "tls.crt"), "utf8"),
        key: await readFile(join(this.#folder, "tls.key"), "utf8"),
        ...(this.#clientCaFile !== undefined && { ca: await readFile(this.#clientCaFile, "utf8") }),
      };
      if (this.#current && deepEqual(found, this.#current)) return this.#current;
      check(found);
      this.reads.total++;
      return (this.#current = found);
    } catch (cause) {
      this.reads.total++;
      this.reads.failed++;
      const message = `The ${this.#title}'s certificate in ${this.#folder} is unusable`;
      throw new Error(`${message}: ${messageOf(cause)}`, { cause });
    }
  }

  /** Hands over each usable change until `signal` aborts. */
  async follow(
    use: (credentials: Credentials) => void,
    logger: Logger,
    signal: AbortSignal,
  ): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        await sleep(POLL_MS, signal);
        const previous = this.#current;
        const credentials = await this.read();
        failures = 0;
        if (credentials === previous) continue;
        use(credentials);
        logger.info({ certDir: this.#folder }, `The ${this.#title} has a new certificate`);
      } catch (err) {
        // A single failure is most likely a read between the writes of the two files.
        if (!signal.aborted && ++failures === 2)
          logger.error({ err }, "Keeping the last certificate");
      }
    }
  }
}

/** Reports a server's reads under controller-runtime's names, summed with those of the registry's other servers. */
export async function countReads(registry: Registry, files: CertificateFiles): Promise<void> {
  const { Counter } = await loadPrometheus();
  const prefix = "certwatcher_read_certificate";
  const all = sharedFamily(registry, `${prefix}_total`, () => {
    const reads: CertificateFiles["reads"][] = [];
    for (const [name, help, count] of [
      [`${prefix}_total`, "Reads of a changed certificate.", "total"],
      [`${prefix}_errors_total`, "Reads of an unusable one.", "failed"],
    ] as const) {
      new Counter({
        name,
        help,
        registers: [registry],
        collect(): void {
          this.reset();
          for (const each of reads) this.inc(each[count]);
        },
      });
    }
    return reads;
  });
  all.push(files.reads);
}

function parse<T>(fault: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Error(fault, { cause });
  }
}

// `createSecureContext` alone accepts empty files, and a key of another type than the certificate's.
function check(credentials: Credentials): void {
  const { cert, key, ca } = credentials;
  const certificate = parse("tls.crt holds no PEM certificate", () => new X509Certificate(cert));
  const privateKey = parse("tls.key holds no unencrypted PEM key", () => createPrivateKey(key));
  if (!certificate.checkPrivateKey(privateKey))
    throw new Error("tls.key is not the key of tls.crt");
  if (ca !== undefined)
    parse("clientCaFile holds no PEM certificate", () => new X509Certificate(ca));
  createSecureContext(credentials);
}
