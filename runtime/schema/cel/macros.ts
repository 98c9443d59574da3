const EACH_ENTRY = "internal.entries(target)";

/** How a call that the library does not expand is written in terms of those that it does. */
export interface Macro {
  /** In it, `target` is the call's target, and `first` and `second` follow the call's variables. */
  readonly template: string;
  /** What each of the call's variables stands for there. */
  readonly variables: readonly string[];
}

const plain = (template: string): Macro => ({ template, variables: [] });
const ofItem = (template: string): Macro => ({ template, variables: ["each"] });
const ofEntry = (template: string): Macro => ({ template, variables: ["each.key", "each.value"] });

/** The macros, by name and number of arguments. `[target]` has a target evaluated only once. */
export const MACROS: Readonly<Record<string, Macro>> = {
  "all/3": ofEntry(`${EACH_ENTRY}.all(each, first)`),
  "exists/3": ofEntry(`${EACH_ENTRY}.exists(each, first)`),
  "existsOne/3": ofEntry(`${EACH_ENTRY}.exists_one(each, first)`),
  "exists_one/3": ofEntry(`${EACH_ENTRY}.exists_one(each, first)`),
  "transformList/3": ofEntry(`${EACH_ENTRY}.map(each, first)`),
  "transformList/4": ofEntry(`${EACH_ENTRY}.map(each, first, second)`),
  "transformMap/3": ofEntry(`internal.merge(${EACH_ENTRY}.map(each, {each.key: first}))`),
  "transformMap/4": ofEntry(`internal.merge(${EACH_ENTRY}.map(each, first, {each.key: second}))`),
  "transformMapEntry/3": ofEntry(`internal.merge(${EACH_ENTRY}.map(each, first))`),
  "transformMapEntry/4": ofEntry(`internal.merge(${EACH_ENTRY}.map(each, first, second))`),
  "sortBy/2": ofItem("[target].map(list, internal.sortBy(list, list.map(each, first)))[0]"),
  "optMap/2": ofItem("[target].unwrapOpt().map(each, first).first()"),
  "optFlatMap/2": ofItem("[target].unwrapOpt().map(each, first).unwrapOpt().first()"),
  "or/1": plain("[target].map(each, each.hasValue() ? each : first)[0]"),
  "orValue/1": plain(
    "[target].map(each, internal.isNone(each) ? first : internal.content(each))[0]",
  ),
};
