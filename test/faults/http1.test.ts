import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect as connectTcp, createServer } from "node:net";
import { connect, InformerCache } from "kubeloom";
import { configMaps } from "kubeloom/kubernetes/core/v1";
import { expect, onTestFinished, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { credentialFolder, listen } from "../support/loopback.js";
import { recordingLogger, replayer } from "../support/recorders.js";
import { eventually } from "./harness.js";

describeWithPlane("an informer over HTTP/1.1, through kubectl proxy", {}, (plane) => {
  test("renews quiet watches without an error or a list, and notices a black hole", async () => {
    const flags = ["--kubeconfig", plane.kubeconfigPath, "--address=127.0.0.1", "--port=0"];
    const kubectl = spawn(plane.binaries.kubectl, ["proxy", ...flags]);
    const folder = credentialFolder();
    onTestFinished(() => (kubectl.kill(), folder.remove()));
    const [, port] = /127\.0\.0\.1:(\d+)/.exec(await once(kubectl.stdout, "data"));
    const relay = await listen(
      createServer((client) => {
        const server = connectTcp(Number(port), "127.0.0.1").on("error", () => {});
        client.on("close", () => server.destroy()).pipe(server);
        server.on("data", (bytes) => client.dead || client.write(bytes));
      }),
    );
    onTestFinished(relay.close);

    let opened = 0;
    await using connection = await connect({
      kubeconfig: folder.kubeconfig({ server: `http://127.0.0.1:${relay.port}` }),
      healthCheckMs: 3900,
      logger: recordingLogger(),
      middleware: [(request, next) => next(request).finally(() => opened++)],
    });
    const cache = new InformerCache(connection, { namespace: "default" });
    const { informer } = cache.informer(configMaps);
    const replay = replayer();
    informer.addEventHandler(replay);
    void cache.start();
    await eventually(() => expect(opened).toBeGreaterThanOrEqual(3));
    expect(informer.health).toMatchObject({ errors: 0, relists: 0 });

    for (const socket of relay.sockets) socket.dead = true;
    await plane.connection.client(configMaps, "default").create({ metadata: { name: "unseen" } });
    await eventually(() => expect(replay.events).toEqual(["add unseen"]));
    expect(informer.health).toMatchObject({ errors: 1, relists: 0 });
  });
});
