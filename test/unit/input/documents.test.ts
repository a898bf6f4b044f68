import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { readRequests } from "../../../src/interfaces/tls-certificates/older-wire.ts";
import { mergeConfig } from "../../../src/kubernetes/settings/extra.ts";
import { readUntrustedJson } from "../../../src/machine/json.ts";
import { parseMapping } from "../../../src/machine/mapping.ts";
import { read } from "./declared.ts";

const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);

describe("YAML", () => {
  const parse = (text) => parseMapping(text, "{a: 1}");

  test.each(["", " \r\n", "{}", "\uFEFF{ }", "# nothing", "---\n", "null"])("%j is empty", (text) => {
    for (const name of ["kubelet-extra-config", "sysctl"]) expect(read(name, text)).toEqual({});
    expect(read("nginx-main-config", text)).toEqual([]);
  });

  test.each([
    "a:\n  b: [1]\nc: on",
    "{a: {b: [1]}, c: true}",
    '{"a":{"b":[1]},"c":true}',
    '{\r\n\t"a": {\r\n\t\t"b": [1]\r\n\t},\r\n\t"c": true\r\n}',
    "\uFEFF---\r\na: {b: [1]} # why\r\nc: yes\r\n---\r\n",
    "<<: &x {a: {b: [1]}}\nc: false\nc: true",
  ])("%j is one mapping", (text) => {
    expect(parse(text)).toEqual({ a: { b: [1] }, c: true });
  });

  test.each([
    ["[a]", "it is not a mapping (such as {a: 1})"],
    ["token: hunter2\n b: [", /^it is not valid YAML at line 1, column \d+ \(it is a mapping, such as \{a: 1\}\)$/],
    ["a:\n\tb: 1", "line 2, column 1, where a tab indents a line"],
    ["{a: 1, maxPods:200}", "line 1, column 8, where a key needs a colon and a space"],
    ["a: 1\n---\nb: 2", "line 2, column 1, where a second document starts"],
    ["a:\n\u00a0\u00a0b: 1", "line 2, column 1, where a no-break space"],
    ["a:\u00a01\nb: 2", "line 1, column 1, where a no-break space"],
    ["a:1\nb: 2", "line 1, column 1, where a key needs a colon and a space"],
    ["a: @b", "line 1, column 4, where text starts with a sign that needs quotes"],
    ["a: *b", "line 1, column 4, where an alias has no anchor"],
    ["<<: 1", "for its tags or merge keys"],
  ])("%j is refused without being quoted", (text, reason) => {
    expect(() => parse(text)).toThrow(reason);
  });

  const bomb = (first, holding) =>
    [
      `a0: &a0 ${first}`,
      ...Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} ${holding(Array(9).fill(`*a${n}`))}`),
    ].join("\n");

  test.each([
    ["brackets", `a: ${nested(32)}`, "nested more than 32 deep"],
    ["endless brackets", "[".repeat(1 << 20), "nested more than 32 deep"],
    ["endless dashes", "- ".repeat(1 << 19), "nested more than 32 deep"],
    ["a circle", "a: &a [*a]", "nested more than 32 deep"],
    ["an alias bomb", bomb("[]", (aliases) => `[${aliases}]`), "more than 10000 keys and values"],
    ["a merge bomb", bomb("{}", (aliases) => `{<<: [${aliases}]}`), "more than 10000 keys and values"],
    ["a long text many times", `a: &a ${"x".repeat(20_000)}\nb: [${Array(60).fill("*a")}]`, "more than 1048576"],
  ])("%s is beyond the limits", (_, text, reason) => {
    expect(() => parse(text)).toThrow(reason);
  });

  test("32 levels are within them", () => {
    expect(JSON.stringify(parse(`a: ${"[".repeat(31)}1${"]".repeat(31)}`))).toContain("[1]");
  });

  test("__proto__ is a key like any other", () => {
    const merged = mergeConfig({ a: {} }, parse("{__proto__: {b: 1}, a: {__proto__: {b: 1}}}"));
    expect(JSON.stringify(merged)).toBe('{"a":{"__proto__":{"b":1}},"__proto__":{"b":1}}');
    expect([merged.b, merged.a.b, {}.b]).toEqual([undefined, undefined, undefined]);
  });
});

describe("another charm's JSON", () => {
  const isRead = (text) => readUntrustedJson(v.unknown(), text) !== undefined;

  test("is read up to 32 levels and 8 Mi characters", () => {
    const text = (length) => `"${"a".repeat(length - 2)}"`;
    expect([nested(32), nested(33), text(8 << 20), text((8 << 20) + 1)].map(isRead)).toEqual([
      true,
      false,
      true,
      false,
    ]);
  });

  test("may have any brackets inside its strings", () => {
    expect(isRead(JSON.stringify([`\\"${"[".repeat(99)}`, "\\", "{".repeat(99)]))).toBe(true);
    expect(isRead(`["\\\\", "${"]".repeat(99)}", ${nested(32)}]`)).toBe(false);
  });

  test("that is too deep or names __proto__ spoils no other request", () => {
    const { asked, problems } = readRequests({
      cert_requests: `{"a": {"sans": [], "more": ${nested(100_000)}}}`,
      client_cert_requests: '{"__proto__": {"sans": ["x"]}, "b": {}}',
    });
    expect([asked.map(({ slot }) => slot.commonName), problems]).toEqual([["b"], ["cert_requests is malformed"]]);
    expect({}.sans).toBeUndefined();
  });
});
