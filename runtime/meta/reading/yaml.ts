import {
  constructFromEvents,
  type Event,
  EVENT_ID,
  getScalarValue,
  parseEvents,
  YAMLException,
} from "js-yaml";
import { clone } from "../../util/json.js";
import { toStandardYaml } from "./leniency.js";
import { limits } from "./limits.js";
import { kubectlSchema } from "./yaml-schema.js";

/** The keys and indexes that lead to a value. */
export type Path = readonly (string | number)[];

function parse(text: string): { source: string; events: Event[] } {
  const options = { maxDepth: limits.depth };
  try {
    return { source: text, events: parseEvents(text, options) };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const source = toStandardYaml(text);
    if (source === text) throw error;
    try {
      return { source, events: parseEvents(source, options) };
    } catch {
      // An unclosed quote or bracket is nearer to the first complaint than to the second.
      throw error;
    }
  }
}

/** What is left of the limit on the values that aliases add. The parts of one input share it. */
export interface AliasBudget {
  values: number;
}

/** The value of each document of a YAML stream. Throws `YAMLException`. */
export function readYaml(text: string, budget: AliasBudget): unknown[] {
  const { source, events } = parse(text);
  const aliased = events.some((event) => event.type === EVENT_ID.ALIAS);
  if (aliased) checkExpansion(source, events, budget);
  const documents = constructFromEvents(events, { source, schema: kubectlSchema });
  return aliased ? clone(documents) : documents;
}

/** How many values a node stands for, and how deep they go, once its aliases are written out. */
interface Extent {
  size: number;
  depth: number;
}

/** Refuses aliases that would expand beyond the limits, before anything is expanded. */
function checkExpansion(source: string, events: readonly Event[], budget: AliasBudget): void {
  const anchors = new Map<string, Extent>();
  const open: Extent[] = [];

  for (const event of events) {
    let finished: Extent | undefined;
    if (event.type === EVENT_ID.POP) {
      finished = open.pop();
    } else if (event.type === EVENT_ID.ALIAS) {
      const refuse = (why: string): never => YAMLException.throwAt(source, event.anchorStart, why);
      finished = anchors.get(source.slice(event.anchorStart, event.anchorEnd));
      if (!finished) continue;
      if (open.includes(finished)) refuse("an alias refers to a value that contains it");
      if ((budget.values -= finished.size) < 0) {
        refuse(`aliases expand to more than the limit of ${limits.aliasedValues} values`);
      }
      if (open.length + finished.depth > limits.depth) {
        refuse(`aliases nest deeper than the limit of ${limits.depth} levels`);
      }
    } else {
      const extent = { size: 1, depth: 1 };
      if (event.type !== EVENT_ID.DOCUMENT && event.anchorStart >= 0) {
        anchors.set(source.slice(event.anchorStart, event.anchorEnd), extent);
      }
      if (event.type === EVENT_ID.SCALAR) {
        // Long text costs its readers as much as many values do.
        extent.size += (event.valueEnd - event.valueStart) >> 6;
        finished = extent;
      } else open.push(extent);
    }
    const parent = open.at(-1);
    if (finished && parent) {
      parent.size += finished.size;
      parent.depth = Math.max(parent.depth, finished.depth + 1);
    }
  }
}

/**
 * The line of the value at `path`, or of its nearest ancestor that is there. The path's
 * first step is the document's index. It parses again, so that only errors pay for positions.
 */
export function lineOf(text: string, path: Path): number {
  const { source, events } = parse(text);
  return lineAt(source, offsetOf(source, events, path));
}

/** The number of the line that holds an offset. */
export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

function offsetOf(source: string, events: readonly Event[], path: Path): number {
  const after = (node: number): number => {
    let depth = 0;
    do {
      const { type } = events[node++]!;
      if (type === EVENT_ID.POP) depth--;
      else if (type !== EVENT_ID.SCALAR && type !== EVENT_ID.ALIAS) depth++;
    } while (depth > 0);
    return node;
  };
  let at = 0;
  for (let skip = Number(path[0]); skip > 0; skip--) at = after(at);
  let offset = startOf(events[++at]!);
  for (const step of path.slice(1)) {
    const { type } = events[at++]!;
    if (type !== EVENT_ID.MAPPING && type !== EVENT_ID.SEQUENCE) break;
    for (let index = 0; ; index++) {
      const event = events[at]!;
      if (event.type === EVENT_ID.POP) return offset;
      const found =
        type === EVENT_ID.SEQUENCE
          ? index === step
          : event.type === EVENT_ID.SCALAR && getScalarValue(source, event) === step;
      if (type === EVENT_ID.MAPPING) at = after(at);
      if (found) {
        offset = Math.max(offset, startOf(event));
        break;
      }
      at = after(at);
    }
  }
  return offset;
}

function startOf(event: Event): number {
  if ("start" in event) return event.start;
  return "valueStart" in event ? event.valueStart : "anchorStart" in event ? event.anchorStart : 0;
}
