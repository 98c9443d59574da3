import { createReadStream } from "node:fs";
import { relative, resolve } from "node:path";
import { findManifestFiles, InputError, limits } from "../../runtime/manifests/index.js";
import { messageOf } from "../../runtime/util/errors.js";

/** One file, download or standard input. */
export interface Input {
  /** What messages call it. */
  readonly name: string;
  /** Its absolute path, if it is a file. */
  readonly path?: string;
  /** The files, folders, globs or URLs that stand for it, as the user gave them. */
  readonly sources: readonly string[];
  /** It came with a folder or a glob, so it may have nothing to do with the run. */
  readonly isIncidental?: boolean;
  readonly read: () => Promise<Uint8Array>;
}

const downloadTimeoutMs = 120_000;

/** Whether a source is to be downloaded. */
export const isUrl = (source: string): boolean => /^https?:\/\//i.test(source);

/** A path as messages give it: short where it is below the working folder. */
export function displayPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith("..") ? path : short || ".";
}

/** A source as messages give it, without the parts of a URL that may hold credentials. */
export function displaySource(source: string): string {
  if (source === "-") return "standard input";
  return isUrl(source) ? source.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "") : source;
}

/** The inputs that files, folders, globs, URLs and `-` stand for, each once. */
export async function findInputs(sources: readonly string[], cwd: string): Promise<Input[]> {
  const inputs = new Map<string, Input>();
  for (const source of sources) {
    if (source === "-" || isUrl(source)) {
      const open = async () => (source === "-" ? process.stdin : download(source));
      inputs.set(source, input(displaySource(source), [source], open));
    } else {
      for (const path of await findManifestFiles(source, cwd)) {
        const open = async () => createReadStream(path, { highWaterMark: 2 ** 20 });
        const isIncidental =
          path !== resolve(cwd, source) && inputs.get(path)?.isIncidental !== false;
        const givenBy = [...(inputs.get(path)?.sources ?? []), source];
        inputs.set(path, { ...input(displayPath(path), givenBy, open), path, isIncidental });
      }
    }
  }
  return [...inputs.values()];
}

function input(
  name: string,
  sources: readonly string[],
  open: () => Promise<AsyncIterable<Uint8Array>>,
): Input {
  async function read(): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of await open()) {
        chunks.push(chunk);
        // The parser refuses what is over the limit, so the rest need not be read.
        if ((size += chunk.length) > limits.bytes) break;
      }
    } catch (error) {
      throw new InputError(`${name}: cannot be read: ${messageOf(error)}`);
    }
    return Buffer.concat(chunks);
  }
  return { name, sources, read };
}

async function download(source: string): Promise<AsyncIterable<Uint8Array>> {
  const { webRequest } = await import("../../runtime/transport/network/web-request.js");
  const { ok, status, contentType, body } = await webRequest(source, {
    signal: AbortSignal.timeout(downloadTimeoutMs),
  });
  if (ok && !contentType.startsWith("text/html")) return body;
  body.destroy();
  throw new Error(
    ok ? "it is a web page; give the address of the raw file" : `the server answered ${status}`,
  );
}
