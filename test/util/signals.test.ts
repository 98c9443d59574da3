import { afterEach, expect, test, vi } from "vitest";
import { LinkedAbort, LONGEST_TIMER_MS, onAbort, startTimer } from "../../runtime/util/signals.js";

afterEach(() => void vi.useRealTimers());

test("a linked signal tells listeners and reactions once each, and none that was unlinked", () => {
  const parent = new AbortController();
  const child = new LinkedAbort(new LinkedAbort(parent.signal).signal);
  const heard = [];
  child.signal.addEventListener("abort", () => heard.push("listener"));
  onAbort(child.signal, () => heard.push(child.signal.reason));
  onAbort(child.signal, () => heard.push("unlinked"))();
  onAbort(AbortSignal.any([child.signal]), () => heard.push("any"));
  parent.abort("why");
  child.abort("again");
  expect(heard.sort()).toEqual(["any", "listener", "why"]);
});

test("a timer longer than Node's longest fires on time, and can be cancelled after the first leg", () => {
  vi.useFakeTimers();
  const [kept, cancelled] = [vi.fn(), vi.fn()];
  startTimer(2 * LONGEST_TIMER_MS + 5, kept);
  const cancel = startTimer(2 * LONGEST_TIMER_MS + 5, cancelled);
  vi.advanceTimersByTime(2 * LONGEST_TIMER_MS + 4);
  cancel();
  expect(kept).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect([kept.mock.calls.length, cancelled.mock.calls.length]).toEqual([1, 0]);
});
