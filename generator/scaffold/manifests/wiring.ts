// Checks that the user's own files do what the derived manifests count on.
import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import type { Apis } from "../../../runtime/apiserver/served/apis.js";
import { InputError } from "../../../runtime/manifests/index.js";
import { layout } from "../layout.js";

function textsOf(root: string, pattern: string, ignore: string[]): string[] {
  return globSync(pattern, { cwd: root, absolute: true, ignore }).map((path) =>
    readFileSync(path, "utf8"),
  );
}

/** Whether the project's code makes an instance of a class, outside comments and tests. */
function constructs(root: string, name: string): boolean {
  const call = new RegExp(String.raw`^(?!\s*(//|/?\*)).*\bnew (\w+\.)?${name}\b`, "m");
  const ignore = ["src/generated/**", "**/*.test.*"];
  return textsOf(root, "src/**/*.{ts,mts,js,mjs}", ignore).some((text) => call.test(text));
}

/** Throws unless a project both exports `apis` and runs a server, or does neither. */
export function checkServerMatches(root: string, apis: Apis | undefined): void {
  if (constructs(root, "ApiServer") === Boolean(apis)) return;
  throw new InputError(
    apis
      ? `${layout.operator} exports \`apis\`, but nothing serves them, and their APIService would keep every namespace from being deleted; beside the WebhookServer in src/main.ts, add \`manager.add(new ApiServer(apis, { ...listenOn(process.env.API_PORT), ...tls }))\``
      : `the project runs an ApiServer that would get no APIService or roles; export its \`apis\` from ${layout.operator}`,
  );
}

/** Throws unless the project's code keeps the certificate that its manifests are derived for. */
export function checkCertificateIsKept(root: string): void {
  if (constructs(root, "OwnCertificate")) return;
  throw new InputError(
    `\`serving\` in ${layout.operator} needs the operator's own certificate, but nothing makes an OwnCertificate; copy src/main.ts from a new project`,
  );
}

/** Throws unless the chart's Deployment tells the operator of that certificate. */
export function checkChartNamesCertificate(root: string, name: string): void {
  const templates = `${layout.chart}/templates`;
  const tells = (text: string): boolean =>
    text.includes(`"${name}.pod"`) || text.includes("CERTIFICATE_SECRET");
  if (textsOf(root, `${templates}/**`, [`${templates}/generated/**`]).some(tells)) return;
  throw new InputError(
    `\`serving\` in ${layout.operator} needs the operator's own certificate, but the chart's Deployment does not include "${name}.pod", which names it; move ${layout.chart}/ away, and run \`npx kubeloom add helm\``,
  );
}
