import { expect, test } from "vitest";
import { defineAction, defineCharm, option, param, parseDuration } from "../../../src/juju/index.ts";
import { toYaml } from "../../../src/machine/yaml.ts";
import { parseDescription } from "../../../src/pack/parse-description.ts";
import { Harness, on } from "../../../src/testing/index.ts";

const description = "";
const job = param.object({
  description,
  properties: {
    every: param.string({ description, required: true, parse: parseDuration }),
    speed: param.enum({ description, choices: ["slow", "fast"], default: "slow" }),
  },
});
const plan = defineAction({
  description,
  params: { jobs: param.array({ description, items: job }) },
  run: async (_, { params }) => ({ given: JSON.stringify(params) }),
});
const charm = defineCharm({
  name: "app",
  summary: "",
  description,
  options: { mode: option.enum({ description, choices: ["on", "off"], default: "on" }) },
  extraBindings: ["admin"],
  actions: { plan },
  steps: [({ model, options }) => model.unit.setWorkloadVersion(options.mode)],
});
const run = async (params) => JSON.parse((await new Harness(charm).run(on.action("plan", params))).results.given);

test("each part of a list of objects is parsed, and has its default", async () => {
  expect(await run({ jobs: [{ every: " 1m " }] })).toEqual({ jobs: [{ every: 60_000, speed: "slow" }] });
  expect(await run({})).toEqual({ jobs: [] });
});

test.each([
  [[{ every: "1m" }, { every: "often" }], 'Invalid parameter jobs: item 2: every: "often" is not a duration'],
  [[{}], '(root).jobs.0 : "every" property is missing'],
  [[{ every: "1m", sped: "fast" }], '(root).jobs.0 : additional property "sped"'],
  [[{ every: "1m", speed: "warp" }], "(root).jobs.0.speed : must match one of the enum values"],
  [[[]], "(root).jobs.0 : must be of type object"],
])("%j is refused by the name of its part", (jobs, cause) => expect(run({ jobs })).rejects.toThrow(cause));

test("an option takes its choices in any letter case, and blocks on another", async () => {
  const configure = async (mode) => (await new Harness(charm).run(on.configChanged(), { config: { mode } })).state;
  expect((await configure("OFF")).workloadVersion).toBe("off");
  expect((await configure("of")).status.message).toBe('Invalid option mode: "of" is not on or off');
});

test("the YAML that Juju reads says the same", async () => {
  const read = async (name) => toYaml(charm.description[name.replace(".yaml", "")]);
  expect(await parseDescription(read)).toEqual(charm.description);
  expect(charm.description.metadata["extra-bindings"]).toEqual({ admin: null });
});
