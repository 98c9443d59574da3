/** One Manager's hold on a label. */
export interface Claim<Value> {
  readonly label: string;
  /** Says where gauges read their value from. */
  report(read: () => Value): void;
  release(): void;
}

interface Holder<Value> {
  readonly manager: string;
  running: boolean;
  read?: (() => Value) | undefined;
}

/** Keeps apart the series of Managers that share a registry and use the same names. */
export class Labels<Value> {
  readonly #holders = new Map<string, Holder<Value>>();

  /** Gives `name`, or `manager/name` if that is another's. A stopped namesake's label is taken over. */
  claim(manager: string, name: string): Claim<Value> {
    let label = name;
    for (let count = 1; !this.#isFree(label, manager); count++)
      label = count === 1 ? `${manager}/${name}` : `${manager}/${name}-${count}`;
    const holder: Holder<Value> = { manager, running: true };
    this.#holders.set(label, holder);
    return {
      label,
      report: (read) => void (holder.read = read),
      release: () => void Object.assign(holder, { running: false, read: undefined }),
    };
  }

  /** Frees a label, of which nothing is reported any more. */
  forget(label: string): void {
    this.#holders.delete(label);
  }

  /** The value behind each label that reports. One that was released has none. */
  *read(): Generator<[label: string, value: Value | undefined]> {
    for (const [label, { running, read }] of this.#holders)
      if (read || !running) yield [label, read?.()];
  }

  #isFree(label: string, manager: string): boolean {
    const holder = this.#holders.get(label);
    return !holder || (holder.manager === manager && !holder.running);
  }
}
