import { checksum } from "../../meta/checksum.js";
import type { UnknownObject } from "../../meta/object.js";
import { messageOf } from "../../util/errors.js";
import { deepEqual } from "../../util/json.js";
import { Recent } from "../../util/recent.js";
import { ChartError } from "./errors.js";
import { digestOfChart } from "./files.js";
import { type HelmInput, runHelm } from "./helm.js";
import { objectsIn } from "./objects.js";
import type { ChartOptions } from "./options.js";
import { needsMoreSamples } from "./random.js";

const KEEP_MS = 600_000;
/** One of 95 characters comes out alike in all of them once in 10^11 times. */
const MOST_SAMPLES = 7;

type Samples = UnknownObject[][];

/** Renders one chart. */
export class Renderer {
  readonly #options: ChartOptions;
  /** What no record holds, because it failed or was refused. One entry for each release. */
  readonly #unrecorded = new Recent<{ inputs: string; outcome: Samples | ChartError }>(KEEP_MS);
  #chart: string | undefined;

  constructor(options: ChartOptions) {
    this.#options = options;
  }

  /** Changes with the chart and the values. */
  digestOf({ name, namespace, values }: HelmInput): string {
    const { chart, skip = [] } = this.#options;
    try {
      this.#chart ??= digestOfChart(chart);
    } catch (error) {
      throw new ChartError("RenderFailed", `Cannot read the chart: ${messageOf(error)}`, {
        isPassing: true,
      });
    }
    // As entries, since `checksum` would pass over the metadata of an object within the values.
    return checksum(this.#chart, skip, name, namespace, asEntries(values));
  }

  /** One rendering if the chart always gives the same, and otherwise enough to tell what is random. */
  async samples(
    input: HelmInput,
    inputs: string,
    wasRandom: boolean,
    signal: AbortSignal,
  ): Promise<Samples> {
    const key = `${input.namespace}/${input.name}`;
    const known = this.#unrecorded.get(key);
    const outcome =
      known?.inputs === inputs
        ? known.outcome
        : await this.#render(input, wasRandom, signal).catch((error: unknown) => {
            if (error instanceof ChartError && !error.isPassing) return error;
            throw error;
          });
    this.#unrecorded.set(key, { inputs, outcome });
    if (outcome instanceof ChartError) throw outcome;
    return outcome;
  }

  /** Lets go of a rendering that is recorded now, so that its random values are used only once. */
  forget({ namespace, name }: HelmInput): void {
    this.#unrecorded.set(`${namespace}/${name}`, { inputs: "", outcome: [] });
  }

  async #render(input: HelmInput, wasRandom: boolean, signal: AbortSignal): Promise<Samples> {
    const { chart, helm } = this.#options;
    const once = async (): Promise<UnknownObject[]> =>
      objectsIn(await runHelm(chart, input, helm, signal));
    const samples = [await once(), await once()];
    // A short random text, such as a PIN, can come out the same twice.
    if (!wasRandom && deepEqual(samples[0], samples[1])) return samples.slice(1);
    samples.push(await once());
    if (needsMoreSamples(samples)) while (samples.length < MOST_SAMPLES) samples.push(await once());
    return samples;
  }
}

function asEntries(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(asEntries);
  return new Map(Object.entries(value).map(([key, each]) => [key, asEntries(each)]));
}
