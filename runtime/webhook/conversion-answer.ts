import type { Logger } from "../util/logger.js";
import { MIB } from "../serving/body.js";
import { convertAll } from "./conversion.js";
import { Refusal } from "../serving/refusal.js";
import { openConversion } from "./envelope.js";
import type { ConversionHook } from "./hooks.js";

/** A shorter answer is sent whole, so only a sender of very long lists must read while it writes. */
const HELD_LENGTH = 8 * MIB;

/** Stands for the objects in an answer's text. JSON cannot hold this character unescaped. */
const OBJECTS = "\0";

/**
 * Answers a ConversionReview that comes in one or more parts. The start of a long answer goes to
 * `send` as it grows, and the rest is returned. The result comes last, so a late failure can be told.
 */
export async function answerConversion(
  hook: ConversionHook,
  parts: AsyncIterable<string> | Iterable<string>,
  send: (text: string) => Promise<void>,
  logger: Logger,
): Promise<{ converted: boolean; rest: string }> {
  let frame = (_fields: string): string => "";
  const around = (result: object): string[] =>
    frame(`"convertedObjects":[${OBJECTS}],"result":${JSON.stringify(result)}`).split(OBJECTS);
  let [held, separator, begun] = ["", "", false];
  let failure: string | undefined;
  try {
    for await (const part of parts) {
      const { request, wrap } = openConversion(part);
      frame = (fields) => wrap(`{"uid":${JSON.stringify(request.uid)},${fields}}`);
      const result = await convertAll(hook, request, logger);
      if ((failure = result.failure) !== undefined) break;
      held += separator + result.objects;
      separator = ",";
      if (!begun && held.length < HELD_LENGTH) continue;
      await send(begun ? held : around({})[0] + held);
      [held, begun] = ["", true];
    }
  } catch (error) {
    // It is too late for an HTTP status.
    if (!begun || !(error instanceof Refusal)) throw error;
    logger.warn({ webhook: hook.name, code: error.code }, (failure = error.message));
  }
  const converted = failure === undefined;
  const result = converted ? { status: "Success" } : { status: "Failure", message: failure };
  if (!converted && !begun) return { converted, rest: frame(`"result":${JSON.stringify(result)}`) };
  const [start, end] = around(result);
  return { converted, rest: `${begun ? "" : start}${held}${end}` };
}
