import { InputError } from "../../runtime/manifests/index.js";
import { groupName } from "../model.js";

/** Chooses groups by globs, in which `*` is any text, `?` one character and a leading `!` excludes. */
export class GroupFilter {
  readonly #globs: readonly { glob: string; excludes: boolean; pattern: RegExp }[];
  readonly #seen = new Set<string>();

  constructor(globs: readonly string[]) {
    this.#globs = globs.map((glob) => {
      const name = glob.replace(/^!/, "") || "core";
      const source = name
        .replace(/[^\w*?]/g, "\\$&")
        .replace(/\*+/g, ".*")
        .replaceAll("?", ".");
      return { glob, excludes: glob.startsWith("!"), pattern: new RegExp(`^${source}$`, "i") };
    });
  }

  /** Whether a group that the sources have is chosen. */
  wants(group: string): boolean {
    const name = groupName(group);
    this.#seen.add(name);
    const matching = this.#globs.filter(({ pattern }) => pattern.test(name));
    if (matching.some(({ excludes }) => excludes)) return false;
    return matching.length > 0 || this.#globs.every(({ excludes }) => excludes);
  }

  /**
   * Throws `InputError` if a glob chose none of the groups that `wants` was asked about: a misspelt
   * one would have its group's code removed. An idle exclusion loses nothing, and is a note.
   */
  check(): string[] {
    const seen = [...this.#seen].sort();
    const idle = this.#globs.filter(({ pattern }) => !seen.some((name) => pattern.test(name)));
    const choices = idle.filter(({ excludes }) => !excludes).map(({ glob }) => glob);
    if (choices.length > 0)
      throw new InputError(
        `no group matches ${choices.join(", ")}; there are ${seen.join(", ") || "none"}`,
      );
    return idle.map(({ glob }) => `${glob} matches no group, so it excludes nothing`);
  }
}
