import type { UnknownObject } from "../../../meta/object.js";
import { ChartError } from "../errors.js";
import { type Call, type Pins, pinsOf } from "./functions.js";
import { REPORT_KIND, STATE_VALUE } from "./helpers.js";
import { rewrite, sourceOf } from "./rewrite.js";

/** What one run of the chart's copy gave. */
export interface Run {
  readonly objects: UnknownObject[];
  /** In the order in which they were made. */
  readonly calls: readonly Call[];
}

interface Report {
  readonly calls: Record<string, Call>;
  /** The texts that `tpl` ran as they were, by their digests. */
  readonly missing: Record<string, string>;
}

const MOST_RUNS = 300;
const MOST_CALLS = 5000;

/** Renders the chart's copy for one set of values, with whatever random values are asked for. */
export class Runs {
  readonly #render: (moreValues: object) => Promise<UnknownObject[]>;
  readonly #texts: Record<string, string> = {};
  readonly #sources = new Set<string>();
  #count = 0;

  constructor(render: (moreValues: object) => Promise<UnknownObject[]>) {
    this.#render = render;
  }

  /** Whether `tpl` was given a text with this digest. */
  hasSource(source: string): boolean {
    return this.#sources.has(source);
  }

  /** Throws `ChartError` unless so many more runs are allowed. */
  checkRoomFor(more: number): void {
    if (this.#count + more <= MOST_RUNS) return;
    const message = `Keeping the chart's random values takes more than ${MOST_RUNS} runs of helm`;
    throw new ChartError("Refused", message);
  }

  /** A call with no pin gets a new value. */
  async run(pins: Pins): Promise<Run> {
    this.checkRoomFor(1);
    this.#count++;
    const known = { pins: Object.fromEntries(pins), texts: this.#texts };
    const state = JSON.stringify({ ...known, counts: {}, calls: {}, missing: {} });
    const objects = await this.#render({ [STATE_VALUE]: Buffer.from(state).toString("base64") });
    const reports = objects.filter(({ kind }) => kind === REPORT_KIND);
    if (reports.length !== 1)
      throw new ChartError(
        "RenderFailed",
        `helm must print one ${REPORT_KIND}, the operator's own`,
      );
    const report = JSON.parse(
      Buffer.from(String(reports[0]!.report), "base64").toString(),
    ) as Report;
    const calls = Object.values(report.calls);
    if (calls.length > MOST_CALLS)
      throw new ChartError("Refused", `The chart makes up more than ${MOST_CALLS} random values`);

    const missing = Object.entries(report.missing);
    if (missing.length === 0)
      return { objects: objects.filter((each) => each !== reports[0]), calls };
    for (const [digest, text] of missing) {
      this.#texts[digest] = rewrite(text, "text");
      this.#sources.add(sourceOf(text));
    }
    // Such a text may hold random values, and must come out the same.
    return this.run(new Map([...pins, ...pinsOf(calls)]));
  }

  /** The same, but it gives nothing if the chart fails with these values. */
  attempt(pins: Pins): Promise<Run | undefined> {
    return this.run(pins).catch((error: unknown) => {
      if (isChartsFault(error)) return undefined;
      throw error;
    });
  }
}

/** Whether helm ran, and the chart failed. */
export function isChartsFault(error: unknown): error is ChartError {
  return error instanceof ChartError && error.reason === "RenderFailed" && !error.isPassing;
}
