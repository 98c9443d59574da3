/** One measured figure, beside what it is compared with. */
export interface Row {
  work: string;
  unit: string;
  ours: number;
  /** The peer or floor, measured in the same run. */
  against?: { name: string; value: number };
  /** Bounds the ratio to `against`, or the figure itself where there is none. */
  target?: { atMost: number } | { atLeast: number };
}

/** The middle of some measurements. */
export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** This process's user and system time so far. */
export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const figure = (value: number): string =>
  value < 1000 ? String(Number(value.toPrecision(3))) : Math.round(value).toLocaleString("en");

/** Rows as a Markdown table. */
export function formatRows(rows: readonly Row[]): string {
  const lines = rows.map(({ work, unit, ours, against, target }) => {
    const judged = against ? ours / against.value : ours;
    const times = against ? "×" : "";
    const [bound, met] = !target
      ? ["", true]
      : "atMost" in target
        ? [`≤ ${target.atMost}${times}`, judged <= target.atMost]
        : [`≥ ${target.atLeast}${times}`, judged >= target.atLeast];
    const peer = against ? `${against.name}: ${figure(against.value)}` : "";
    const ratio = against ? `${judged.toFixed(2)}×` : "";
    return `| ${work} | ${figure(ours)} ${unit} | ${peer} | ${ratio} | ${bound}${met ? "" : " (missed)"} |`;
  });
  return [
    "| Work | kubeloom | Against | Ratio | Target |",
    "| --- | --- | --- | --- | --- |",
    ...lines,
  ].join("\n");
}

/** Prints a benchmark's rows when its file is the program that was run. */
export async function printIfMain(file: string, benchmark: () => Promise<Row[]>): Promise<void> {
  if (process.argv[1] === file) console.log(formatRows(await benchmark()));
}
