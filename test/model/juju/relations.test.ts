import { describe, expect, test } from "vitest";
import { charm, db, related, ring, Scripted, web } from "./support.ts";

const statuses = (goals) => Object.fromEntries(Object.entries(goals).map(([name, { status }]) => [name, status]));

describe("integrate", () => {
  test("infers endpoints, or says why it cannot", () => {
    const juju = new Scripted();
    juju.deploy(db);
    juju.deploy(db, { name: "other" });
    juju.deploy(charm("app", { requires: { a: { interface: "sql", limit: 1 }, b: { interface: "sql" } } }));
    expect(() => juju.integrate("db", "other")).toThrow("no relations found");
    expect(() => juju.integrate("db", "nope")).toThrow('application "nope" not found');
    expect(() => juju.integrate("db:x", "app")).toThrow('application "db" has no "x" relation');
    expect(() => juju.integrate("db", "app")).toThrow('"db app" could refer to "app:a db:db"; "app:b db:db"');
    expect(juju.integrate("db", "app:a")).toBe(0);
    expect(() => juju.integrate("app:a", "db")).toThrow("already exists");
    expect(() => juju.integrate("other", "app:a")).toThrow("maximum relation limit of 1");
  });

  test("shows application data first, then each unit in string order", async () => {
    const juju = new Scripted();
    juju.deploy(db, { units: 11 });
    juju.deploy(web, { units: 0 });
    juju.integrate("db", "web");
    juju.on("db/0", "db-relation-created", ({ ok }) => ok("relation-set --app a=1"));
    await juju.settle();
    const sizes = [];
    juju.on("web", "db-relation-created", ({ json }) => expect(json("relation-get --app - db")).toEqual({ a: "1" }));
    for (const hook of ["created", "joined"]) {
      juju.on("web", `db-relation-${hook}`, ({ json }) => void sizes.push(json("relation-list").length));
    }
    juju.addUnits("web");
    await juju.settle();
    const perUnit = [0, 1, 10].flatMap((n) => [`db-relation-joined db/${n}`, `db-relation-changed db/${n}`]);
    expect(juju.hooks("web/0").slice(5, 12)).toEqual(["db-relation-changed", ...perUnit]);
    expect(sizes).toEqual([...Array(12).keys()]);
  });

  test("gives the same history for the same seed, and others for others", async () => {
    const history = async (seed) => {
      const juju = new Scripted({ seed });
      for (const name of ["one", "two"]) juju.deploy(db, { name, units: 2 });
      juju.deploy(web);
      for (const name of ["one", "two"]) juju.integrate(name, "web");
      return (await juju.settle()).history.map(({ unit, line }) => `${unit} ${line}`);
    };
    expect(await history(1)).toEqual(await history(1));
    expect(await history(1)).not.toEqual(await history(2));
  });
});

describe("bags", () => {
  test("wake the other side for a net change only", async () => {
    const juju = await related({ dbs: 2 });
    await juju.inside("db/0", ({ ok }) => ok("relation-set -r0 a=1") + ok("relation-set -r0 --app b=1"));
    await juju.settle();
    expect(juju.history.map(({ unit, line }) => `${unit} ${line}`)).toEqual([
      "web/0 db-relation-changed",
      "web/0 db-relation-changed db/0",
    ]);
    await juju.quiet();
    await juju.inside("db/0", ({ ok }) => ok("relation-set -r0 a=2 c=") + ok("relation-set -r0 a=1"));
    expect((await juju.settle()).history).toEqual([]);
  });

  test("among peers, application data wakes the leader too", async () => {
    const juju = new Scripted();
    juju.deploy(ring, { units: 2 });
    await juju.quiet();
    await juju.inside("ring/0", ({ ok }) => ok("relation-set -r0 --app a=1"));
    await juju.settle();
    expect([juju.hooks("ring/0"), juju.hooks("ring/1")]).toEqual([
      ["ring-relation-changed"],
      ["ring-relation-changed"],
    ]);
    expect(await juju.ask("ring/1", ({ json }) => json("relation-get -r0 --app a ring/1"))).toBe("1");
  });

  test("are guarded", async () => {
    const juju = await related({ dbs: 2 });
    await juju.inside("db/1", ({ refusal }) => {
      expect(refusal("relation-set -r0 --app a=1")).toBe("1 ERROR cannot write relation settings");
      expect(refusal("relation-get -r0 --app - db")).toBe("1 ERROR permission denied");
      expect(refusal("relation-get -r0 - web/9")).toMatch(
        /^1 ERROR cannot read settings for unit.*settings not found$/,
      );
      expect(refusal("relation-get -r0 - web")).toBe('2 ERROR expected unit name, got application name "web"');
      expect(refusal("relation-list")).toBe("2 ERROR no relation id specified");
      expect(refusal("relation-list -r db:7")).toBe('2 ERROR invalid value "db:7" for option -r: relation not found');
    });
  });

  test("of members stay cached until their hook runs, or the agent restarts", async () => {
    const juju = await related();
    const read = () => juju.ask("web/0", ({ json }) => json("relation-get -r0 a db/0"));
    const write = (value) => juju.inside("db/0", ({ ok }) => ok(`relation-set -r0 a=${value}`));
    expect(await read()).toBeNull();
    await write(1);
    expect(await read()).toBeNull();
    await juju.settle();
    expect(await read()).toBe("1");
    await write(2);
    juju.reboot("1");
    expect(await read()).toBe("2");
  });
});

describe("leaving", () => {
  test("a removed relation departs, breaks, and comes back with a new id", async () => {
    const juju = await related();
    const seen = [];
    for (const hook of ["departed", "broken"]) {
      juju.on("web", `db-relation-${hook}`, ({ json, env }) => {
        seen.push([json("relation-ids db"), json("relation-list"), env.JUJU_DEPARTING_UNIT]);
      });
    }
    juju.removeRelation("db", "web");
    expect(() => juju.integrate("db", "web")).toThrow("is dying, but not yet removed");
    await juju.settle();
    expect(seen).toEqual([
      [["db:0"], [], "db/0"],
      [[], [], undefined],
    ]);
    expect(juju.integrate("db", "web")).toBe(1);
  });

  test("a leaving unit breaks its relations; the others see one departure and can still read its bag", async () => {
    const juju = await related({ webs: 2 });
    juju.on("web", "db-relation-departed", ({ env }) => expect(env.JUJU_DEPARTING_UNIT).toBe("web/1"));
    juju.on("web", "db-relation-broken", ({ json }) => expect(json("relation-ids db")).toEqual(["db:0"]));
    juju.removeUnit("web/1");
    await juju.settle();
    expect(juju.hooks("web/1")).toEqual(["db-relation-departed db/0", "db-relation-broken", "stop", "remove"]);
    expect(juju.hooks("db/0")).toEqual(["db-relation-departed web/1"]);
    expect(await juju.ask("db/0", ({ json }) => json("relation-get -r0 - web/1"))).toHaveProperty("ingress-address");
  });

  test("a peer relation never breaks", async () => {
    const juju = new Scripted();
    juju.deploy(ring, { units: 2 });
    await juju.quiet();
    juju.removeApplication("ring");
    await juju.settle();
    expect(juju.hooks("ring/1")).toEqual(["ring-relation-departed ring/0", "stop", "remove"]);
    expect([juju.view.applications(), juju.view.relations()]).toEqual([[], []]);
  });

  test("a unit that leaves just after joining is still owed its changed hook", async () => {
    const juju = await related();
    juju.on("db", "db-relation-joined", () => juju.removeUnit("web/1", { force: true, noWait: true }));
    juju.addUnits("web");
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual(["joined", "changed", "departed"].map((kind) => `db-relation-${kind} web/1`));
  });

  test.each([
    ["3.6.11", "1 ERROR permission denied"],
    ["4.0.5", "1 ERROR relation 0 not found"],
  ])("a forced relation is out of reach in its last hooks on %s", async (version, text) => {
    const juju = await related({ version });
    const seen = [];
    juju.on("web", "db-relation-broken", ({ refusal }) => void seen.push(refusal("relation-get --app - db")));
    juju.removeRelation("db", "web", { force: true, noWait: true });
    await juju.settle();
    expect(seen).toEqual([text]);
  });
});

describe("goal-state", () => {
  test("lists planned and dying units, and does not tell a dying relation from a live one", async () => {
    const juju = await related({ webs: 2 });
    juju.addUnits("web");
    juju.removeUnit("web/1");
    juju.removeRelation("db", "web");
    const { units, relations } = await juju.ask("db/0", ({ json }) => json("goal-state"));
    expect(statuses(relations.db)).toEqual({ web: "joined", "web/0": "unknown", "web/1": "dying", "web/2": "waiting" });
    expect(units["db/0"].since).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ$/);
  });

  test("leaves peer relations out", async () => {
    const juju = new Scripted();
    juju.deploy(ring, { units: 2 });
    await juju.settle();
    const { units, relations } = await juju.ask("ring/0", ({ json }) => json("goal-state"));
    expect([Object.keys(units), relations]).toEqual([["ring/0", "ring/1"], {}]);
  });
});

describe("across models", () => {
  test("the offering side sees an alias, and neither side sees units in goal-state", async () => {
    const juju = await related();
    expect(juju.deploy(web, { model: "far" })).toBe("far.web");
    const id = juju.integrate("db", "far.web");
    await juju.settle();
    expect(juju.hooks("db/0")[1]).toMatch(/^db-relation-joined remote-[0-9a-f]{32}\/0$/);
    await juju.inside("db/0", ({ json }) =>
      expect(Object.keys(json("goal-state").relations.db)).toEqual(["web", "web/0"]),
    );
    await juju.inside("far.web/0", ({ json, env }) => {
      expect([env.JUJU_UNIT_NAME, env.JUJU_MODEL_NAME]).toEqual(["web/0", "far"]);
      expect(json("relation-ids db")).toEqual([`db:${id + 1}`]);
      expect(json(`relation-model-get -r${id + 1}`)).toEqual({ uuid: juju.view.model.uuid });
      expect(Object.keys(json("goal-state").relations.db)).toEqual(["admin/test.db"]);
    });
  });
});

describe("subordinates", () => {
  const host = { host: { interface: "juju-info", scope: "container" } };
  const agent = charm("agent", { subordinate: true, requires: host, peers: ring.metadata.peers });

  async function withAgents() {
    const juju = await related({ dbs: 2 });
    juju.deploy(agent);
    juju.integrate("agent", "db");
    await juju.settle();
    juju.integrate("agent", "web");
    await juju.settle();
    return { juju, beside: (unit) => juju.view.unit(unit).subordinates[0] };
  }

  test("appear beside each principal and see only it, and their peers", async () => {
    const { juju, beside } = await withAgents();
    expect(juju.view.unit(beside("db/1")).machine).toBe("1");
    await juju.inside(beside("db/1"), ({ json, env }) => {
      const [id, ...others] = json("relation-ids host");
      expect([json(`relation-list -r ${id}`), others, env.JUJU_PRINCIPAL_UNIT]).toEqual([["db/1"], [], "db/1"]);
      expect(json(`relation-list -r ${json("relation-ids ring")}`)).toHaveLength(2);
    });
    expect(juju.hooks("db/1")).toEqual([]);
    expect(() => juju.addUnits("agent")).toThrow("subordinate");
    expect(() => juju.removeUnit("agent/0")).toThrow("subordinate");
  });

  test("go with their principal, or with the relation", async () => {
    const { juju, beside } = await withAgents();
    const [leaver, stayer] = [beside("db/1"), beside("db/0")];
    juju.removeUnit("db/1");
    juju.removeRelation("agent", "web");
    await juju.settle();
    expect(juju.hooks(leaver).slice(-2)).toEqual(["stop", "remove"]);
    expect(juju.view.application("agent").units).toEqual([stayer]);
    expect(juju.view.machines().map(({ id }) => id)).toEqual(["0", "2"]);
  });
});

test("a thousand units on one relation cost a fixed number of hooks each", async () => {
  const juju = new Scripted();
  juju.deploy(db);
  juju.deploy(web, { units: 1000 });
  juju.integrate("db", "web");
  await juju.settle();
  expect(juju.history).toHaveLength(5 + 1000 * 2 + 1000 * 7);
});
