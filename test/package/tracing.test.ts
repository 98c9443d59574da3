import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../support/paths.js";

const PROGRAM = `
  import { createRequire } from "node:module";
  import { Connection } from "kubeloom";
  import "kubeloom/controller";
  const require = createRequire(import.meta.url);
  const isLoaded = () => Object.keys(require.cache).some((path) => path.includes("@opentelemetry"));
  const seen = [];
  const send = async ({ headers }) => (seen.push(!!headers.traceparent), { status: 200, headers: {}, body: [] });
  const connection = new Connection({ host: "none", send });
  await connection.request({ path: "/version" });
  seen.push(isLoaded());
  new (require("@opentelemetry/sdk-trace-node").NodeTracerProvider)().register();
  const tracer = require("@opentelemetry/api").trace.getTracer("user");
  await tracer.startActiveSpan("own", () => connection.request({ path: "/version" }));
  console.log(seen.concat(isLoaded()).join());
`;

test("a process loads OpenTelemetry only once an SDK is registered, which may be at any time", async () => {
  const args = [
    "--conditions=kubeloom-source",
    "--import=tsx",
    "--input-type=module",
    "-e",
    PROGRAM,
  ];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: root });
  expect(stdout.trim()).toBe("false,false,true,true");
}, 60_000);
