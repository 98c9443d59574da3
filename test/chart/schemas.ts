import fc from "fast-check";

const name = fc.constantFrom("a", "b", "kind", "metadata", "a/b.c", "constructor");
const json = fc.constantFrom(null, 1, 1.5, "a", true, [], [null, { a: null }], { a: { b: [1] } });
const pair = (schema, value, ...parts) => ({
  schema,
  value,
  $defs: Object.assign({}, ...parts.map((each) => each.$defs)),
});
let references = 0;

/** A JSON Schema, the definitions that it refers to, and a value that it allows. */
export const schemaWithValue = fc.letrec((tie) => {
  const two = (make) => fc.tuple(tie("any"), tie("any"), name, json).map((all) => make(...all));
  return {
    any: fc.oneof({ maxDepth: 3, depthSize: "large" }, tie("leaf"), tie("nested"), tie("nested")),
    leaf: fc.oneof(
      json.map((value) => pair(true, value)),
      json.map((value) => pair({ enum: ["x", value] }, value)),
      json.map((value) => pair({ const: value }, value)),
      json.map((value) => pair({ $ref: "other.json" }, value)),
      fc.constantFrom(
        pair({ type: "string", pattern: "^(?=a)", format: "ipv4", minLength: 1, default: 3 }, "a"),
        pair({ type: "integer", minimum: 0.5, maximum: 1e30, exclusiveMinimum: 0 }, 1),
        pair({ type: ["integer", "number"] }, 1.5),
        pair({ type: ["string", "integer"], minimum: 1 }, "50%"),
        pair({ type: ["boolean", "string", "null"] }, false),
        pair({ type: "null" }, null),
        pair({ type: "array", uniqueItems: true }, [1, "a", { b: null }]),
        pair({ type: "object", required: ["defaulted"] }, { a: 1 }),
        pair({ properties: { a: { type: "string" } } }, "no object"),
      ),
    ),
    nested: fc.oneof(
      two((a, _, key, extra) =>
        pair({ type: "object", properties: { [key]: a.schema } }, { [key]: a.value, extra }, a),
      ),
      two((a, _, key) =>
        pair({ type: "object", additionalProperties: a.schema }, { [key]: a.value }, a),
      ),
      two((a, b) =>
        pair(
          { type: "object", properties: { a: a.schema }, additionalProperties: b.schema },
          { a: a.value, b: b.value },
          a,
          b,
        ),
      ),
      two((a, b) =>
        pair(
          { type: "object", patternProperties: { "^a": a.schema }, additionalProperties: b.schema },
          { a: a.value, b: b.value },
          a,
          b,
        ),
      ),
      two((a) => pair({ type: "array", items: a.schema }, [a.value], a)),
      two((a, b) =>
        pair({ type: "array", prefixItems: [a.schema], items: b.schema }, [a.value, b.value], a, b),
      ),
      two((a, b) => pair({ type: "array", items: [a.schema, b.schema] }, [a.value, b.value], a, b)),
      two((a, b) => pair({ anyOf: [a.schema, b.schema] }, b.value, a, b)),
      two((a) => pair({ oneOf: [{ type: "null" }, a.schema] }, a.value, a)),
      two((a, b) =>
        pair(
          {
            allOf: [
              { type: "object", properties: { a: a.schema } },
              { properties: { b: b.schema } },
            ],
          },
          { a: a.value, b: b.value },
          a,
          b,
        ),
      ),
      two((a) => {
        const key = `d/${references++}`;
        return pair({ $ref: `#/$defs/${key.replace("/", "~1")}` }, a.value, a, {
          $defs: { [key]: a.schema },
        });
      }),
    ),
  };
}).any;
