/** Does what an operator would with what `doctor` prints. A `cluster` is anything with a `model`. */
import { parseArgs } from "node:util";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { changesIn } from "./doctor.ts";

const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;
const unquote = (word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2");
const pairOf = (word) => /^([^=]+)=(.*)$/s.exec(word)?.slice(1);

const unitNamed = (model, name) =>
  name.endsWith("/leader") ? model.view.application(name.replace("/leader", "")).leader : name;

/** Each has the flags that it takes, as `parseArgs` wants them, and is given their values and its other words. */
const COMMANDS = {
  run: {
    flags: { wait: { type: "string" } },
    async obey({ model }, words) {
      const at = words.findIndex((word) => !word.includes("/"));
      const params = words.slice(at + 1).map(pairOf);
      const values = Object.fromEntries(params.map(([name, text]) => [name, text && parse(text)]));
      for (const unit of words.slice(0, at)) {
        const { status, message } = await model.run(unitNamed(model, unit), words[at], values);
        if (status !== "completed") throw new Error(`${words[at]} failed on ${unit}: ${message}`);
      }
    },
  },
  config: {
    flags: { reset: { type: "string" } },
    obey({ model }, [app, ...settings], { reset }) {
      if (!settings.every(pairOf) || (!reset && settings.length === 0)) throw new Error("It sets no option");
      model.configure(app, Object.fromEntries(settings.map(pairOf)), { reset: reset?.split(",") });
    },
  },
  exec: {
    flags: { unit: { type: "string" } },
    async obey({ model }, words, { unit: units }) {
      for (const name of units.split(",")) {
        const unit = unitNamed(model, name);
        const task = model.exec(unit, words.join(" "));
        while (task.status === "pending" && (await model.step(unit)));
        if (task.results["return-code"] !== 0) throw new Error(`It failed on ${unit}: ${task.results.stderr}`);
      }
    },
  },
  integrate: { obey: ({ model }, [first, second]) => model.integrate(first, second) },
  "remove-relation": { obey: ({ model }, [first, second]) => model.removeRelation(first, second) },
  "remove-unit": {
    flags: { force: { type: "boolean" }, "no-wait": { type: "boolean" }, "no-prompt": { type: "boolean" } },
    obey({ model }, units, flags) {
      for (const unit of units) model.removeUnit(unit, { force: flags.force, noWait: flags["no-wait"] });
    },
  },
  "add-unit": {
    flags: { "num-units": { type: "string", short: "n", default: "1" } },
    obey(cluster, [app], flags) {
      const units = Number(flags["num-units"]);
      const to = cluster.newMachine && Array.from({ length: units }, () => cluster.newMachine());
      cluster.model.addUnits(app, { units, to });
    },
  },
  resolved: {
    flags: { "no-retry": { type: "boolean" } },
    obey: ({ model }, [unit], flags) => model.resolved(unit, { retry: !flags["no-retry"] }),
  },
  refresh: {
    flags: { path: { type: "string" } },
    async obey({ model }, [app], { path }) {
      const { CHARMS } = await import("../../src/partners/cluster.ts");
      const charm = Object.values(CHARMS).find(({ definition }) => path === `./${definition.name}.charm`);
      if (!charm) throw new Error(`There is no charm at ${path}`);
      model.refresh(app, charm);
    },
  },
};

function commandsOf(line) {
  const commands = [[]];
  for (const word of line.match(WORD) ?? []) {
    if (word === "&&") commands.push([]);
    else commands.at(-1).push(unquote(word));
  }
  return commands;
}

/** Carries out a mend, and settles the model after each of its commands. It throws if one fails or is not known. */
export async function runMend(cluster, line, settling = {}) {
  for (const [program, verb, ...args] of commandsOf(line)) {
    try {
      if (program !== "juju" || !Object.hasOwn(COMMANDS, verb)) throw new Error("The tests know no such command");
      const { flags = {}, obey } = COMMANDS[verb];
      const { positionals, values } = parseArgs({ args, options: flags, allowPositionals: true });
      await obey(cluster, positionals, values);
    } catch (error) {
      throw new Error(`Cannot mend with "${line}": ${error.message}`, { cause: error });
    }
    await cluster.model.settle(settling);
  }
  cluster.daemons?.tick();
}

/** The results of `doctor`, with `faults` as a list. It must have changed nothing, and have told no secret. */
export async function consult({ model }, unit) {
  const { status, message, results } = await model.run(unit, "doctor");
  expect([status, message]).toEqual(["completed", ""]);
  expect(changesIn(model.trace.at(-1))).toEqual([]);
  expect(JSON.stringify(results)).not.toMatch(/::\w{32}|PRIVATE KEY|could not finish/);
  return { ...results, faults: Object.values(results.faults ?? {}) };
}

function statusOf({ model }, unit) {
  const { status, message } = model.view.unit(unit).status;
  return `${status}: ${message}`;
}

async function nextHook({ model, daemons }, unit) {
  daemons?.tick();
  model.fire(unit, "update-status");
  await model.settle();
}

/**
 * Provokes a fault, and follows it through the unit's next hook, `doctor` and the mend, to recovery.
 *
 * - `provoke(cluster)` may resolve to the unit to watch, in place of `unit`.
 * - `cause` is matched against the faults that `doctor` finds. So is `code`, if given, and `status` against the unit's.
 * - `byHand(cluster, fault)` does what no command can, such as powering a machine on. Any mend is run after it.
 * - `mendsItself` says that the next hook is enough.
 * - `recovered(cluster)` makes further checks at the end.
 */
export async function expectCure(cluster, row) {
  const provoked = await row.provoke(cluster);
  const unit = row.unit ?? provoked;
  await nextHook(cluster, unit);

  if (!row.mendsItself) {
    expect(statusOf(cluster, unit)).not.toMatch(/^active/);
    if (row.status) expect(statusOf(cluster, unit)).toMatch(row.status);
    const { faults, report } = await consult(cluster, unit);
    const fault = faults.find(({ cause }) => row.cause.test(cause));
    expect(fault, `doctor said: ${report}`).toEqual(
      expect.objectContaining(row.code ? { code: row.code } : { cause: expect.any(String) }),
    );
    if (row.byHand) await row.byHand(cluster, fault);
    else expect(fault).toHaveProperty("mend");
    if (fault.mend) await runMend(cluster, fault.mend);
    await cluster.model.settle();
  }

  if (cluster.model.view.units().some(({ id }) => id === unit)) {
    if (!statusOf(cluster, unit).startsWith("active") && !row.mendsItself) await nextHook(cluster, unit);
    expect(statusOf(cluster, unit)).toMatch(/^active/);
    expect((await consult(cluster, unit)).report).toBe("No fault found");
  }
  await row.recovered?.(cluster);
}

/** A test for each row of `expectCure`'s, by its name. They share a cluster, which is made again after one that fails. */
export function testFaults(setUp, rows) {
  let spare: unknown;
  test.each(Object.entries(rows))("%s", async (_name, row) => {
    const cluster = spare ?? (await setUp());
    spare = undefined;
    await expectCure(cluster, row);
    spare = cluster;
  });
}
