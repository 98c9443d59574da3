import { checksum } from "../../meta/checksum.js";
import type { UnknownObject } from "../../meta/object.js";
import { messageOf } from "../../util/errors.js";
import { deepEqual } from "../../util/json.js";
import { Recent } from "../../util/recent.js";
import type { Capabilities } from "./capabilities.js";
import { ChartError } from "./errors.js";
import { digestOfChart } from "./files.js";
import { type HelmInput, runHelm } from "./helm.js";
import { objectsIn } from "./objects.js";
import type { ChartOptions } from "./options.js";

const KEEP_MS = 600_000;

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

  /** Changes when a rendering could. */
  digestOf({ name, namespace, values }: HelmInput, capabilities: Capabilities): string {
    const { chart, skip = [] } = this.#options;
    try {
      this.#chart ??= digestOfChart(chart);
    } catch (error) {
      throw new ChartError("RenderFailed", `Cannot read the chart: ${messageOf(error)}`, {
        isPassing: true,
      });
    }
    // As entries, since `checksum` would pass over the metadata of an object within the values.
    return checksum(this.#chart, skip, name, namespace, capabilities.digest, asEntries(values));
  }

  /** One rendering if the chart always gives the same, and otherwise three. */
  async samples(input: HelmInput, inputs: string, signal: AbortSignal): Promise<Samples> {
    const key = `${input.namespace}/${input.name}`;
    const known = this.#unrecorded.get(key);
    const outcome =
      known?.inputs === inputs
        ? known.outcome
        : await this.#render(input, signal).catch((error: unknown) => {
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

  async #render(input: HelmInput, signal: AbortSignal): Promise<Samples> {
    const { chart, helm } = this.#options;
    const once = async (): Promise<UnknownObject[]> =>
      objectsIn(await runHelm(chart, input, helm, signal));
    const [first, second] = [await once(), await once()];
    // Two random texts agree in a character now and then, and three hardly ever.
    return deepEqual(first, second) ? [first] : [first, second, await once()];
  }
}

function asEntries(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(asEntries);
  return new Map(Object.entries(value).map(([key, each]) => [key, asEntries(each)]));
}
