import { expect, test } from "vitest";
import { checkOptions, type OptionNames, pickOptions } from "../../runtime/util/options.js";

interface Options {
  size?: number | undefined;
  name: string;
}

const NAMES: OptionNames<Options> = { size: true, name: true };

test("an unknown option is named beside the known ones, and its value is not shown", () => {
  const options = { name: "a", token: "s3cret", constructor: undefined };
  expect(() => checkOptions<Options>("Thing", options, NAMES)).toThrow(
    new TypeError('Thing has no option "token", "constructor". Its options are name, size'),
  );
});

test.for([["s3cret"], [null], [["s3cret"]]])("%j is refused as options", ([options]) => {
  expect(() => checkOptions("Thing", options as never, NAMES)).toThrow(
    new TypeError("The options of Thing must be an object"),
  );
});

test("picked options pass the check", () => {
  const wider = { name: "a", other: 1 };
  const picked = pickOptions<Options>(wider, NAMES);
  checkOptions("Thing", picked, NAMES);
  expect(picked).toEqual({ name: "a" });
});

// @ts-expect-error An optional key cannot be left out.
void ({ name: true } satisfies OptionNames<Options>);
// @ts-expect-error Nor can one be added.
void ({ name: true, size: true, other: true } satisfies OptionNames<Options>);
