import { execFileSync } from "node:child_process";
import fc from "fast-check";
import * as v from "valibot";
import { expect, test } from "vitest";
import { renderDirectives, splitWords } from "../../../src/charms/kubeapi-load-balancer/nginx/directives.ts";
import { parseDuration, readUntrustedJson, words } from "../../../src/juju/index.ts";
import { formatLabels, formatTaint, parseLabels, parseTaints } from "../../../src/kubernetes/node/syntax.ts";
import { mergeArguments, parseArguments, renderArguments } from "../../../src/kubernetes/settings/extra.ts";
import { parseMapping } from "../../../src/machine/mapping.ts";
import { parseChannel } from "../../../src/machine/snaps.ts";
import { toYaml } from "../../../src/machine/yaml.ts";
import { formatCidrs, parseCidr } from "../../../src/net/cidr.ts";
import { parseSan } from "../../../src/pki/names.ts";

const holds = (...property) => fc.assert(fc.property(...property), { seed: 1, numRuns: 60 });
const few = (item) => fc.array(item, { maxLength: 4 });
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });

const awkward = textOf(..."a1é \t\n\"'`\\$%&*!#=:;,-[]{}<>|~", "$(id)", "on", "null", "0x1F");
const name = fc.stringMatching(/^[a-z]([a-z0-9-]{0,5}[a-z0-9])?$/);
const separator = fc.constantFrom(" ", ",", ", ", "\n", "\r\n", "\t", " ,\n");

test("a list is its items, however they are parted", () => {
  holds(few(fc.tuple(name, separator)), (items) => {
    expect(words(items.flat().join(""))).toEqual(items.map(([item]) => item));
  });
});

test("a duration is the sum of its parts", () => {
  holds(fc.nat(999), fc.nat(99), fc.nat(99), fc.nat(99), (d, h, m, s) => {
    const expected = Date.UTC(1970, 0, 1 + d, h, m, s);
    expect([`${d}d${h}h${m}m${s}s`, `${d} Days ${h} hrs ${m} minutes ${s}sec`].map(parseDuration)).toEqual([
      expected,
      expected,
    ]);
  });
});

test("any value in double quotes is one flag's, as it is", () => {
  const value = awkward.filter((text) => !text.endsWith("\\"));
  holds(few(fc.tuple(name, value)), fc.constantFrom("", "-", "--"), (args, dashes) => {
    const typed = args.map(([flag, text]) => `${dashes}${flag}="${text.replaceAll('"', '\\"')}"`);
    expect(parseArguments(typed.join(" "))).toEqual(args);
  });
});

test("bash, as a snap's launcher uses it, hands any value on as it is", () => {
  const args = fc.sample(awkward, { seed: 1, numRuns: 200 }).map((value) => ["k", value]);
  const output = execFileSync("bash", ["-c", `args=(${renderArguments(args)}); printf '%s\\0' "\${args[@]}"`]);
  expect(`${output}`.split("\0").slice(0, -1)).toEqual(args.map(([, value]) => `--k=${value}`));
});

test("extra args that are merged twice change nothing more", () => {
  const flag = fc.constantFrom("v", "feature-gates", "enable-admission-plugins", "disable-admission-plugins");
  const args = few(fc.tuple(flag, fc.constantFrom("", "A", "B,A", "A=true", "B=false, A=false")));
  const meaning = (merged) => merged.map(([key, value]) => `${key} ${value.split(",").sort()}`).sort();
  holds(args, args, (own, extra) => {
    const once = mergeArguments(own, extra);
    expect(meaning(mergeArguments(once, extra))).toEqual(meaning(once));
  });
});

const key = fc.oneof(
  name,
  fc.tuple(name, name, name).map(([a, b, c]) => `${a}.${b}/${c}`),
);

test("labels and taints read back", () => {
  holds(fc.dictionary(key, fc.oneof(name, fc.constant("")), { maxKeys: 4 }), separator, (labels, between) => {
    expect(parseLabels(formatLabels(labels).join(between))).toEqual(labels);
  });
  const effect = fc.constantFrom("NoSchedule", "PreferNoSchedule", "NoExecute");
  holds(fc.record({ key, value: fc.option(name, { nil: undefined }), effect }), (taint) => {
    expect(parseTaints(formatTaint(taint))).toEqual([taint]);
  });
});

test("a channel, a network and a certificate's name have one spelling", () => {
  const spellings = [
    [fc.stringMatching(/^(1\.\d\d|(1\.\d\d\/)?(edge|stable)(\/fix)?)$/), parseChannel],
    [fc.tuple(fc.ipV6(), fc.nat(128)).map((parts) => parts.join("/")), (text) => formatCidrs([parseCidr(text)])],
    [
      fc.oneof(
        fc.ipV6(),
        name.map((label) => `*.${label}.test.`),
      ),
      parseSan,
    ],
  ];
  for (const [texts, spell] of spellings) {
    holds(texts, (text) => {
      expect([spell(spell(text)), spell(text.toUpperCase())]).toEqual([spell(text), spell(text)]);
    });
  }
});

test("any words are the same words in nginx's configuration", () => {
  holds(few(awkward), (args) => {
    expect(splitWords(renderDirectives([["a", ...args]]).slice(0, -";\n".length))).toEqual(["a", ...args]);
  });
});

test("a mapping reads back from our YAML, and from JSON", () => {
  const leaf = fc.oneof(awkward, fc.integer(), fc.boolean(), fc.constant(null));
  const mappingOf = (value) => fc.dictionary(name, value, { maxKeys: 3 });
  holds(mappingOf(fc.oneof(leaf, few(leaf), mappingOf(leaf))), (mapping) => {
    for (const text of [toYaml(mapping), JSON.stringify(mapping)]) expect(parseMapping(text, "")).toEqual(mapping);
  });
});

test("JSON is refused for its depth exactly when that is over 32", () => {
  holds(fc.array(awkward, { minLength: 28, maxLength: 36 }), (keys) => {
    const value = keys.reduce((inner, text, n) => (n % 2 ? [text, inner] : { [text]: inner }), 1);
    expect(readUntrustedJson(v.unknown(), JSON.stringify(value))).toEqual(keys.length > 32 ? undefined : value);
  });
});
