import { Fifo } from "../../util/fifo.js";

/** Lets requests be served one at a time and in order, so that a test has one outcome. */
export class Turn {
  #taken = false;
  readonly #waiting = new Fifo<() => void>();

  /** Runs work once all that came before it has ended or stepped aside. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    const wait = this.#take();
    if (wait) await wait;
    try {
      return await work();
    } finally {
      this.#pass();
    }
  }

  /** For work that has the turn: lets others go first while it waits for users' code, which may call back. */
  async stepAside<T>(until: Promise<T>): Promise<T> {
    this.#pass();
    try {
      return await until;
    } finally {
      await this.#take();
    }
  }

  #take(): Promise<void> | undefined {
    if (this.#taken) return new Promise((resolve) => this.#waiting.push(resolve));
    this.#taken = true;
    return undefined;
  }

  #pass(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#taken = false;
  }
}
