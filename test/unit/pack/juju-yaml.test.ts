import fc from "fast-check";
import { expect, test } from "vitest";
import { toYaml } from "../../../src/machine/yaml.ts";
import { fromJujuYaml } from "../../../src/pack/juju-yaml.ts";

test.each([
  "no",
  "On",
  "y",
  "true",
  "~",
  "null",
  "",
  "22.04",
  "0755",
  "0o17",
  "0X1F",
  "1e3",
  "1_e3",
  ".inf",
  "2024-01-31",
])("quotes %j, which go-yaml would not read as text", (text) =>
  expect(toYaml({ [text]: text })).toBe(`"${text}": "${text}"\n`),
);

test("writes no directive and no alias", () => {
  const shared = { type: "int", default: 1 };
  expect(toYaml({ a: shared, b: shared })).toBe("a:\n  type: int\n  default: 1\nb:\n  type: int\n  default: 1\n");
});

test("text comes back as it went in", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab1 \t\n:#-'\"\\|é") });
  fc.assert(
    fc.property(text, (value) => {
      expect(fromJujuYaml(toYaml({ option: { default: value } }))).toEqual({ option: { default: value } });
    }),
    { seed: 1, numRuns: 1000 },
  );
});
