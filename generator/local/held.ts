// Node imports this before a project's program, which it holds back until its variables arrive.
import { json } from "node:stream/consumers";

// A worker or a child of the program inherits the import, and must not wait.
if (process.env.KUBELOOM_HELD) {
  delete process.env.KUBELOOM_HELD;
  // Enough for an error from deep in the client to show the line of the project that caused it.
  Error.stackTraceLimit = 50;
  await Promise.all([
    import("../../runtime/index.js"),
    import("../../runtime/controller/index.js"),
    import("../../runtime/webhook/index.js"),
    import("../../runtime/transport/config/kubeconfig.js"),
    import("../../runtime/transport/network/network-transport.js"),
  ]);
  Object.assign(process.env, await json(process.stdin));
}
