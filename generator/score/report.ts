import type { Result } from "./checks.js";

/** Whether a check found more than warnings. */
export function hasFailed(result: Result): boolean {
  return "findings" in result && result.findings.some(({ isWarning }) => !isWarning);
}

function linesOf(result: Result): string[] {
  if ("skipped" in result) return [`skip  ${result.check}: ${result.skipped}`];
  const details = result.findings.flatMap(({ problem, remedy, isWarning }) => [
    ...`${isWarning ? "warning" : "problem"}: ${problem}`.split("\n"),
    `remedy:  ${remedy}`,
  ]);
  const heading = `${hasFailed(result) ? "FAIL" : "pass"}  ${result.check}`;
  return [heading, ...details.map((line) => `      ${line}`)];
}

/** The results, as the command prints them. */
export function reportOf(results: readonly Result[]): string {
  const failed = results.filter(hasFailed).length;
  const skipped = results.filter((result) => "skipped" in result).length;
  const total = `${results.length - failed - skipped} passed, ${failed} failed, ${skipped} skipped`;
  return [...results.flatMap(linesOf), "", total].join("\n");
}
