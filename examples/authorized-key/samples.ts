import { createHash } from "node:crypto";

/** A well-formed public key for tests and the demo, always the same for a name. Nobody has its private half. */
export function sampleKey(name: string): string {
  const prefix = Buffer.from("AAAAC3NzaC1lZDI1NTE5AAAAIA==", "base64");
  const blob = Buffer.concat([prefix, createHash("sha256").update(name).digest()]);
  return `ssh-ed25519 ${blob.toString("base64")} ${name}@example.com`;
}

/** The line that the controller writes for a key. */
export function sampleLine(name: string, key: string = sampleKey(name)): string {
  return `${key} <<< authorized-key ${name} >>>\n`;
}

/** The lines that format 1 had for a key. */
export function sampleBlock(name: string, key: string = sampleKey(name)): string {
  return `# <<< start ${name} >>>\n${key}\n# <<< end ${name} >>>\n`;
}
