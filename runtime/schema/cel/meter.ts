/** What the server lets one expression cost, and all those of one write. */
const MAX_CALL_COST = 1_000_000;
const MAX_WRITE_COST = 10_000_000;

/** The cost of the expression that is running. Evaluation is synchronous, so there is only one. */
let spent = 0;

/**
 * Stops rules that run too long. It counts only the turns of loops, and never more for one than the
 * server does, so it refuses nothing that the server takes.
 */
export class Meter {
  /** Which limit has been passed, if any. */
  exceeded: "call" | "write" | undefined;
  #total = 0;

  /** Stands in for a loop's condition, and ends the loop once the expression has cost too much. */
  static spend(goesOn: boolean, cost: bigint): boolean {
    spent += goesOn ? Number(cost) : 0;
    return goesOn && spent <= MAX_CALL_COST;
  }

  /** Runs an expression. Its result means nothing if a limit is then `exceeded`. */
  measure<T>(evaluate: () => T): T {
    spent = 0;
    const result = evaluate();
    this.#total += spent;
    if (this.#total > MAX_WRITE_COST) this.exceeded = "write";
    else if (spent > MAX_CALL_COST) this.exceeded = "call";
    return result;
  }
}
