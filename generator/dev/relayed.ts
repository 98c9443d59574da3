import { decodeJson } from "../../runtime/meta/decode.js";
import { stringifyJson } from "../../runtime/meta/encode.js";
import type { Hook } from "../../runtime/webhook/hooks.js";
import { Webhooks } from "../../runtime/webhook/webhooks.js";
import type { Installation } from "../local/installation.js";

/** Webhooks that were registered on another `Webhooks`. */
export class RelayedWebhooks extends Webhooks {
  current: ReadonlyMap<string, Hook> = new Map();

  override get hooks(): ReadonlyMap<string, Hook> {
    return this.current;
  }
}

/** An installation as text. Its webhooks lose their handlers, and keep what configures them. */
export function encodeInstallation(installation: Installation): string {
  const webhooks: unknown = JSON.parse(JSON.stringify([...installation.webhooks.hooks]));
  return stringifyJson({ ...installation, webhooks });
}

/** The reverse of `encodeInstallation`. */
export function decodeInstallation(text: string): Installation {
  const decoded = decodeJson(text) as Omit<Installation, "webhooks"> & {
    webhooks: [string, Hook][];
  };
  const webhooks = new RelayedWebhooks();
  webhooks.current = new Map(decoded.webhooks);
  return { ...decoded, webhooks };
}
