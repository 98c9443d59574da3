export type { Action, ActionMatch } from "./controls/action.js";
export type { Reaction, Reactor } from "./controls/reactors.js";
export type { Seed } from "./seed.js";
export { type FakeOptions, FakeServer, type FakeServerOptions } from "./server.js";
