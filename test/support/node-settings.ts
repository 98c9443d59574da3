import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.js";

/** How an image starts Node. By default the image is a scaffolded project's. */
export function shippedSettings(dockerfile = "generator/scaffold/templates/project/Dockerfile"): {
  flags: string[];
  env: Record<string, string>;
} {
  const text = readFileSync(join(root, dockerfile), "utf8");
  const [, entrypoint] = /^ENTRYPOINT (.*)/m.exec(text);
  const variables = [...text.matchAll(/^ENV (\w+)=(.*)/gm)].map((match) => match.slice(1));
  return { flags: JSON.parse(entrypoint).slice(1, -1), env: Object.fromEntries(variables) };
}
