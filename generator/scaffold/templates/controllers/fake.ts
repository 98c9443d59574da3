import { Manager } from "kubeloom/controller";
import { schemas as kubernetesSchemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { onTestFinished } from "vitest";
import { schemas } from "../src/generated/fake.js";

/** Runs a controller against an in-memory apiserver until the test ends. */
export function runOnFake(setup: (manager: Manager) => void): FakeServer {
  const server = new FakeServer({ schemas: [kubernetesSchemas, schemas] });
  const manager = new Manager(server.connect(), { name: "test" });
  setup(manager);
  const stopping = new AbortController();
  const running = manager.run(stopping.signal);
  onTestFinished(async () => {
    stopping.abort();
    await running;
  });
  return server;
}
