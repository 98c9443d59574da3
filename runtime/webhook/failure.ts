import { messageOf } from "../util/errors.js";
import { fieldPath } from "../util/json.js";
import { findBigint } from "./decode.js";

/** What a handler threw, as text. `input` is what it was given. */
export function describeFailure(error: unknown, input: unknown): string {
  const message = messageOf(error);
  const steps = /bigint/i.test(message) && findBigint(input);
  return steps ? `${message} (${fieldPath(steps)} is above 2^53, so it is a bigint)` : message;
}

/** A stand-in that says where an error was thrown. Its message, which may quote a Secret, is gone. */
export function withoutMessage(error: unknown): Error {
  const standIn = new Error("the message is withheld, because it may quote the Secret");
  if (!(error instanceof Error)) return standIn;
  // A message can span lines, so the frames are only what follows it.
  const stack = error.stack ?? "";
  const start = stack.indexOf(error.message);
  const lines = start < 0 ? [] : stack.slice(start + error.message.length).split("\n");
  const frames = lines.filter((line) => /^ {4}at .*:\d+:\d+\)?$/.test(line));
  standIn.name = error.name;
  standIn.stack = [String(standIn), ...frames].join("\n");
  return standIn;
}
