import type { Exchange } from "./action.js";

const MAX_EXCHANGES = 10_000;
const MAX_BYTES = 16 * 2 ** 20;

const sizeOf = ({ path, body }: Exchange): number => path.length + (body?.length ?? 0);

/** The requests for resources that a fake has had. */
export class ExchangeLog {
  /** Set for a server that may run for days. It then forgets the older half whenever it is full. */
  isBounded = false;
  #exchanges: Exchange[] = [];
  #bytes = 0;

  get all(): readonly Exchange[] {
    return this.#exchanges;
  }

  add(exchange: Exchange): void {
    this.#exchanges.push(exchange);
    this.#bytes += sizeOf(exchange);
    while (this.isBounded && (this.#exchanges.length > MAX_EXCHANGES || this.#bytes > MAX_BYTES)) {
      const older = this.#exchanges.splice(0, Math.ceil(this.#exchanges.length / 2));
      for (const each of older) this.#bytes -= sizeOf(each);
    }
  }

  clear(): void {
    this.#exchanges = [];
    this.#bytes = 0;
  }
}
