import { readFileSync, statSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../../../util/errors.js";
import { ChartError } from "../errors.js";
import {
  type ChartFiles,
  filesIn,
  isPackedDependency,
  pack,
  unpack,
  withDependencies,
} from "../files.js";
import { RANDOM } from "./functions.js";
import { FIRST, LAST } from "./helpers.js";
import { rewrite, sourceOf } from "./rewrite.js";

const TEMPLATE = /^(charts\/[^/]+\/)*templates\//;
const NAMES_RANDOM = new RegExp(`(${Object.keys(RANDOM).join("|")})\\b`);

/** Whether a text could call a random function, were it a template. */
export const mayBeRandom = (text: string): boolean =>
  text.includes("{{") && NAMES_RANDOM.test(text);

/** A chart whose random functions give what they are told to. It holds no value of any release. */
export class ChartCopy {
  /** Whether any file could call a random function. `tpl` can run one that is no template. */
  readonly mayBeRandom: boolean;
  readonly #sources = new Set<string>();
  readonly #files: Map<string, Buffer>;
  readonly #isPacked: boolean;

  constructor(chart: string) {
    this.#isPacked = !statSync(chart).isDirectory();
    const files = this.#isPacked ? unpack(readFileSync(chart), chart) : new Map(filesIn(chart));
    const all = new Map(withDependencies(files));
    this.mayBeRandom = [...all.values()].some((bytes) => mayBeRandom(bytes.toString("latin1")));
    this.#files = this.#rewritten(files);
    // Helm runs the deepest templates first, and those of one depth from the last name to the first.
    const depth = [...all.keys()].reduce((most, path) => Math.max(most, path.split("/").length), 0);
    this.#files.set(`templates/${"k/".repeat(depth)}kubeloom.yaml`, Buffer.from(FIRST));
    this.#files.set("templates/!kubeloom.yaml", Buffer.from(LAST));
    // It may forbid the value that holds the state. The chart itself has checked the others.
    this.#files.delete("values.schema.json");
  }

  /** Whether the chart has a template with this digest. */
  hasSource(source: string): boolean {
    return this.#sources.has(source);
  }

  /** Has the copy on disk while `use` runs. It has the chart's form, as only a folder heeds `.helmignore`. */
  async onDisk<T>(use: (path: string) => Promise<T>): Promise<T> {
    const refuse = (error: unknown): never => {
      const message = `Cannot write a copy of the chart: ${messageOf(error)}`;
      throw new ChartError("RenderFailed", message, { isPassing: true });
    };
    const folder = await mkdtemp(join(tmpdir(), "kubeloom-chart-")).catch(refuse);
    try {
      const files = this.#isPacked ? new Map([["chart.tgz", pack(this.#files)]]) : this.#files;
      for (const [path, bytes] of files) {
        await mkdir(dirname(join(folder, path)), { recursive: true }).catch(refuse);
        await writeFile(join(folder, path), bytes).catch(refuse);
      }
      return await use(this.#isPacked ? join(folder, "chart.tgz") : folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  #rewritten(files: ChartFiles): Map<string, Buffer> {
    const rewritten = ([path, bytes]: [string, Buffer]): [string, Buffer] => {
      if (isPackedDependency(path)) return [path, pack(this.#rewritten(unpack(bytes, path)))];
      if (!TEMPLATE.test(path)) return [path, bytes];
      // Helm drops a byte order mark, but only at the very start.
      const text = bytes.toString("latin1").replace(/^\xef\xbb\xbf/, "");
      this.#sources.add(sourceOf(text));
      return [path, Buffer.from(rewrite(text, "file"), "latin1")];
    };
    return new Map(Array.from(files, rewritten));
  }
}
