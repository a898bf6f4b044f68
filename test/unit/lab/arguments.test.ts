import { expect, test } from "vitest";
import { actionParameters, commandString, duration, settingsFromFlags } from "../../../lab/src/juju/arguments.ts";
import { fileWith } from "./support.ts";

test("durations are Go's", () => {
  expect(["1m30s", "0.5s", "20ms", "1h"].map(duration)).toEqual([90_000, 500, 20, 3_600_000]);
  expect(() => duration("60")).toThrow("Expected a duration");
});

test("pairs win over a settings file, and may name a file", () => {
  const flags = ["a=x=y", fileWith("app: {a: 1, b: yes}"), `c=@${fileWith("two\nlines")}`, "d="];
  expect(settingsFromFlags(flags, "app")).toEqual({ a: "x=y", b: true, c: "two\nlines", d: "" });
  expect(() => settingsFromFlags(flags, "other")).toThrow('no settings found for "other"');
});

test("action parameters are YAML, nest at dots and lie over the file", () => {
  const params = fileWith("a: {kept: 1, b: old}");
  expect(actionParameters(["a.b=2", "c=true", "d="], { params })).toEqual({ a: { kept: 1, b: 2 }, c: true, d: "" });
  expect(actionParameters(["c=true"], { stringArgs: true })).toEqual({ c: "true" });
  expect(() => actionParameters(["c"], {})).toThrow('expected "key=value", got "c"');
});

test("one word is a script, and several are quoted", () => {
  expect(commandString(['echo "a b" | wc'])).toBe('echo "a b" | wc');
  expect(commandString(["echo", 'a "b"', "$HOME"])).toBe('echo "a \\"b\\"" $HOME');
});
