import { describe } from "vitest";
import { kinds } from "../scaling/kinds.js";
import { selectedNamespaces } from "../scaling/namespaces.js";
import { changes } from "./changes.js";
import { children } from "./children.js";
import { othersData } from "./others-data.js";
import { results } from "./results.js";
import { onBothServers } from "./scene.js";
import { settling } from "./settling.js";
import { trouble } from "./trouble.js";

onBothServers((connect) => {
  describe("others' data stays, and nothing is wrongly absent", () => othersData(connect));
  describe("what is applied results", () => results(connect));
  describe("it settles", () => settling(connect));
  describe("no change is missed", () => changes(connect));
  describe("trouble stays small, and shows", () => trouble(connect));
  describe("children", () => children(connect));
  describe("kinds that come and go", () => kinds(connect));
  describe("namespaces that come and go", () => selectedNamespaces(connect));
});
