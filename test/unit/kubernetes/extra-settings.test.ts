import { expect, test } from "vitest";
import { mergeArguments, mergeConfig, parseArguments } from "../../../src/kubernetes/settings/extra.ts";
import { parseMapping } from "../../../src/machine/mapping.ts";

const show = (args) => args.map((pair) => pair.join("="));

test.each([
  ["", []],
  ["profiling", ["profiling=true"]],
  ["runtime-config=a/v1=true k=", ["runtime-config=a/v1=true", "k="]],
  ["k=a b", ["k=a", "b=true"]],
  [`k="a,b" l='a' m={"a":1}`, ["k=a,b", "l='a'", "m={a:1}"]],
  ["k=it's l=dogs'", ["k=it's", "l=dogs'"]],
  [`k="a b" l='c d'`, ["k=a b", "l=c d"]],
  ["--k=a\r\n -v=2\tk=b max_pods=3", ["k=a", "v=2", "k=b", "max-pods=3"]],
  ['k={\\"a\\":1} l="say \\"b c\\"" m=a\\b', ['k={"a":1}', 'l=say "b c"', "m=a\\b"]],
  ["--k=a \\\n  --l=b", ["k=a", "l=b"]],
  [
    "--max-pods 57 -v 2 --profiling --oom-score-adj -999",
    ["max-pods=57", "v=2", "profiling=true", "oom-score-adj=-999"],
  ],
  [
    "--system-reserved cpu=1 --profiling v=2 --k \\\n ipvs",
    ["system-reserved=cpu=1", "profiling=true", "v=2", "k=ipvs"],
  ],
  [`--k 'a<1' --l "a b" --m 'c d' --n='e'`, ["k=a<1", "l=a b", "m=c d", "n=e"]],
  ["k=$(id) l=<1", ["k=$(id)", "l=<1"]],
])("extra args %j are %j", (text, flags) => {
  expect(show(parseArguments(text))).toEqual(flags);
});

test.each([
  ['k="a b', "a double quote is never closed"],
  ["v 2", '"2" is not a flag'],
  ["a;b=1", '"a;b=…" is not a flag: write name=value'],
])("extra args %j are refused", (text, reason) => {
  expect(() => parseArguments(text)).toThrow(reason);
});

test.each([
  ["v=4 v=5", ["enable-admission-plugins=A", "feature-gates=X=true", "v=4", "v=5"]],
  ["feature-gates=Y=true feature-gates=X=false", ["enable-admission-plugins=A", "feature-gates=X=false,Y=true", "v=0"]],
  ['feature-gates="Y=true, X=false"', ["enable-admission-plugins=A", "feature-gates=X=false,Y=true", "v=0"]],
  ["enable-admission-plugins=B,A", ["enable-admission-plugins=A,B", "feature-gates=X=true", "v=0"]],
  ["disable-admission-plugins=A", ["disable-admission-plugins=A", "feature-gates=X=true", "v=0"]],
])("extra args %j over the charm's give %j", (extra, flags) => {
  const own = parseArguments("v=0 feature-gates=X=true enable-admission-plugins=A");
  expect(show(mergeArguments(own, parseArguments(extra))).sort()).toEqual(flags);
});

test("extra config merges mappings, and replaces all else", () => {
  const extra = parseMapping("a: {c: on, d: null}\nlist: [2]", "");
  expect(mergeConfig({ a: { b: 1, d: 1 }, list: [1], e: 1 }, extra)).toEqual({
    a: { b: 1, c: true, d: null },
    list: [2],
    e: 1,
  });
});
