import { applyManifests } from "kubeloom/manifests";
import { schemas } from "kubeloom/kubernetes/fake";
import { FakeServer } from "kubeloom/testing";
import { describe, expect, test } from "vitest";
import { describeWithPlane } from "../support/control-plane.js";
import { map, secret, setScene, space, summary } from "./scene.js";
import { applying } from "./applying.js";
import { pruning } from "./pruning.js";
import { waiting } from "./waiting.js";

describeWithPlane("applyManifests", {}, (plane) => {
  setScene(plane);
  describe("applying", applying);
  describe("pruning", pruning);
  describe("waiting", waiting);
});

test("applyManifests works on the fake", async () => {
  const connection = new FakeServer({ schemas: [schemas] }).connect();
  const options = { fieldManager: "deploy", namespace: "shop", applySet: "shop", wait: true };
  await applyManifests(connection, [map("a"), secret("b", { k: "v" }), space("shop")], options);
  const changes = await applyManifests(connection, [map("a"), space("shop")], options);
  expect(summary(changes)).toEqual(["unchanged a", "unchanged shop", "pruned b"]);
});
