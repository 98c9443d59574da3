import { checksum } from "../../meta/checksum.js";
import type { UnknownObject } from "../../meta/object.js";
import { stringifyJson } from "../../meta/encode.js";
import { messageOf } from "../../util/errors.js";
import { Recent } from "../../util/recent.js";
import { ChartError } from "./errors.js";
import { digestOfChart } from "./files.js";
import { type HelmInput, runHelm } from "./helm.js";
import { nameOf, objectsIn } from "./objects.js";
import type { ChartOptions } from "./options.js";
import { ChartCopy, mayBeRandom } from "./random/copy.js";
import { marksOf } from "./random/given.js";
import { type Earlier, keepRandom, type Rendering } from "./random/keep.js";
import { Runs } from "./random/runs.js";

const KEEP_MS = 600_000;

/** Renders one chart. */
export class Renderer {
  readonly #options: ChartOptions;
  /** Why a release has no record for its latest values. */
  readonly #failures = new Recent<{ inputs: string; error: ChartError }>(KEEP_MS);
  #chart: { readonly digest: string; readonly copy: ChartCopy } | undefined;

  constructor(options: ChartOptions) {
    this.#options = options;
  }

  /** Changes with the chart and the values. */
  digestOf({ name, namespace, values }: HelmInput): string {
    const { skip = [] } = this.#options;
    // As entries, since `checksum` would pass over the metadata of an object within the values.
    return checksum(this.#read().digest, skip, name, namespace, asEntries(values));
  }

  /** What `make` gives, unless it has failed for these inputs before and would fail again. */
  async unlessFailed<T>(input: HelmInput, inputs: string, make: () => Promise<T>): Promise<T> {
    const key = `${input.namespace}/${input.name}`;
    const known = this.#failures.get(key);
    try {
      if (known?.inputs === inputs) throw known.error;
      return await make();
    } catch (error) {
      if (error instanceof ChartError && !error.isPassing)
        this.#failures.set(key, { inputs, error });
      throw error;
    }
  }

  /** The release's objects, with the random values that it had earlier, and the names of those that are skipped. */
  async render(
    input: HelmInput,
    earlierFor: (objects: readonly UnknownObject[]) => Promise<Earlier>,
    signal?: AbortSignal,
  ): Promise<Rendering & { skipped: string[]; given: string[] }> {
    const { chart, helm, skip = [] } = this.#options;
    const { copy } = this.#read();
    const isWanted = ({ kind }: UnknownObject): boolean => !skip.includes(kind);
    // The chart itself goes first: it checks the values, and its errors can quote no password in use.
    const all = objectsIn(await runHelm(chart, input, helm, signal));
    const skipped = all.filter((each) => !isWanted(each)).map(nameOf);
    const given = marksOf(input.values);
    const plain = { objects: all.filter(isWanted), draws: [], standIns: [], skipped, given };
    if (!copy.mayBeRandom && !mayBeRandom(stringifyJson(input.values))) return plain;

    return copy.onDisk(async (path) => {
      const runs = new Runs(async (more) => {
        const values = { ...(input.values as object), ...more };
        return objectsIn(await runHelm(path, { ...input, values }, helm, signal)).filter(isWanted);
      });
      const base = await runs.run(new Map());
      if (base.calls.length === 0) return plain;
      return { ...plain, ...(await keepRandom(copy, runs, base, await earlierFor(base.objects))) };
    });
  }

  #read(): { readonly digest: string; readonly copy: ChartCopy } {
    const { chart } = this.#options;
    try {
      return (this.#chart ??= { digest: digestOfChart(chart), copy: new ChartCopy(chart) });
    } catch (error) {
      throw new ChartError("RenderFailed", `Cannot read the chart: ${messageOf(error)}`, {
        isPassing: true,
      });
    }
  }
}

function asEntries(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(asEntries);
  return new Map(Object.entries(value).map(([key, each]) => [key, asEntries(each)]));
}
