/** Joins lines that quote names and messages, which must not steer a terminal or forge a line. */
export function printable(lines: readonly string[]): string {
  return lines.map((line) => line.replace(/\p{Cc}/gu, " ")).join("\n");
}
