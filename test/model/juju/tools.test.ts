import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { settingsFile } from "../../../src/juju/tools/call.ts";
import { alone, charm, db, related, web } from "./support.ts";

describe("the command line", () => {
  test("takes the spellings of ops and charmhelpers", async () => {
    const juju = await related();
    await juju.inside("db/0", ({ ok }) => {
      for (const flag of ["-r0", "-r 0", "-r db:0", "--relation=other:0", "--relation 0"]) {
        expect(ok(`relation-list --format json ${flag}`)).toBe('["web/0"]\n');
      }
      expect(ok("relation-set --help")).toContain("--file");
      ok("status-set --application=True blocked -- --why");
      ok("status-set --application=False active");
      ok("juju-log -l warn two words");
      ok("application-version-set -- 1.2");
    });
    expect(juju.view.application("db")).toMatchObject({
      status: { status: "blocked", message: "--why" },
      version: "1.2",
    });
    expect(juju.view.unit("db/0").status.status).toBe("active");
    expect(juju.view.logs.at(-1)).toMatchObject({
      level: "WARNING",
      module: "unit.db/0.juju-log",
      message: "two words",
    });
  });

  test.each([
    ["is-leader --nope", "2 ERROR option provided but not defined: --nope"],
    ["is-leader extra", '2 ERROR unrecognized args: ["extra"]'],
    ["is-leader --format xml", '2 ERROR invalid value "xml" for option --format: unknown format "xml"'],
    ["resource-get --format json x", "2 ERROR option provided but not defined: --format"],
    ["status-set error", '2 ERROR invalid status "error", expected one of [maintenance blocked waiting active]'],
    ["status-set --application active", "1 ERROR this unit is not the leader"],
    ["status-get --application", "1 ERROR finding application status: this unit is not the leader"],
    ["leader-set a=1", "1 ERROR cannot write leadership settings: cannot write settings: not the leader"],
    ["network-get nope", '1 ERROR no network config found for binding "nope"'],
    ["action-get", "1 ERROR not running an action"],
    ["storage-get -s data/0", '2 ERROR invalid value "data/0" for option -s: storage not found'],
    ["state-get --strict a", '1 ERROR "a" not found'],
    [`state-set ${"k".repeat(257)}=1`, "1 ERROR max allowed key length (256) exceeded"],
    ["open-port 0", "2 ERROR port range bounds must be between 1 and 65535, got 0-0"],
  ])("refuses %s", async (line, text) => {
    const juju = await related({ dbs: 2 });
    expect(await juju.ask("db/1", ({ refusal }) => refusal(line))).toBe(text);
  });

  test("prints as Go does, in each format", async () => {
    const juju = await alone(db);
    await juju.inside("db/0", ({ ok }) => {
      expect([ok("state-get --format=json"), ok("state-get --format=json a")]).toEqual(["null\n", '""\n']);
      ok("state-set b=<&> 10=yes 9= constructor=1");
      expect(ok("state-get --format=json")).toBe('{"10":"yes","9":"","b":"\\u003c\\u0026\\u003e","constructor":"1"}\n');
      expect(parse(ok("state-get"), { version: "1.1" })).toEqual({ 10: "yes", 9: "", b: "<&>", constructor: "1" });
      expect([ok("is-leader"), ok("is-leader --format=yaml"), ok("relation-ids db")]).toEqual(["True\n", "true\n", ""]);
    });
  });
});

describe("--file", () => {
  const stored = async (input) =>
    (await alone(db)).ask("db/0", ({ tool, json }) => tool("state-set --file -", input).stderr || json("state-get"));

  test.each([
    ['{"a":"null","b":"010","c":"\\u0000\\n😀"}', { a: "null", b: "010", c: "\0\n😀" }],
    ["a: ~\nb: 1.10\nc: yes\nc: 010\nd: |\n  x\n", { a: "", b: "1.10", c: "010", d: "x\n" }],
    ['{"a":null,"b":true,"c":"\\\\/"}', { a: "", b: "true", c: "\\/" }],
    ['{"a":"x\u0085y","b":"x \u2028 y"}', { a: "x y", b: "x\u2028y" }],
    ["", null],
  ])("reads %j", async (input, state) => expect(await stored(input)).toEqual(state));

  test.each([
    ['{"a":"\\ud83d\\ude00"}', "found invalid Unicode character escape code"],
    ['{"a":"\\/"}', "found unknown escape character"],
    ['{"a":"\x7f"}', "control characters are not allowed"],
    ['{"a":{}}', "cannot unmarshal !!map into string"],
    ['{"a":[]}', "cannot unmarshal !!seq into string"],
    [`{"${"k".repeat(1100)}":"1"}`, "ERROR yaml"],
  ])("refuses (%#)", async (input, text) => expect(await stored(input)).toContain(text));

  test("returns whatever the charm library encodes", async () => {
    const juju = await alone(db);
    await juju.inside("db/0", ({ ok, json }) => {
      const survives = (value) => {
        ok("state-set --file -", settingsFile({ a: value, b: "\\/" }));
        return json("state-get a") === value;
      };
      fc.assert(fc.property(fc.string({ unit: "binary" }), survives), { seed: 1 });
    });
  });
});

test("state that is too large fails at the commit", async () => {
  const juju = await alone(db);
  const task = await juju.inside("db/0", ({ ok }) => {
    for (let key = 0; key < 33; key++) ok(`state-set ${key}=${"x".repeat(65536)}`);
  });
  expect(task.message).toContain("max allowed size");
});

test("status-get keeps its first answer", async () => {
  const juju = await alone(db);
  await juju.inside("db/0", ({ ok, json }) => {
    const before = json("status-get --include-data");
    ok("status-set active fine");
    expect(json("status-get --include-data")).toEqual(before);
    expect(json("status-get --include-data --application=true")["application-status"]).toMatchObject({
      status: "active",
      units: { "db/0": { message: "fine" } },
    });
  });
});

test("ports conflict within a machine", async () => {
  const juju = await alone(db);
  juju.deploy(web, { to: ["0"] });
  await juju.inside("db/0", ({ ok, json, refusal }) => {
    for (const spec of ["80", "80/tcp", "53/udp --endpoints db", "icmp", "90-99", "1"]) ok(`open-port ${spec}`);
    ok("close-port 1");
    expect(json("opened-ports --endpoints")).toEqual(["icmp (*)", "80/tcp (*)", "90-99/tcp (*)", "53/udp (db)"]);
    expect(refusal("close-port 95")).toMatch(/conflicts with 90-99/);
  });
  expect(await juju.ask("web/0", ({ refusal }) => refusal("open-port 80"))).toBe(
    '1 ERROR cannot open 80/tcp (unit "web/0"): port range conflicts with 80/tcp (unit "db/0")',
  );
});

test("network-get describes the machine's addresses", async () => {
  const juju = await alone(db);
  juju.setAddresses("0", ["db.example", "10.1.2.3/24"]);
  await juju.inside("db/0", ({ json, ok }) => {
    expect(json("network-get db")).toMatchObject({
      "bind-addresses": [{ addresses: [{ value: "10.1.2.3", cidr: "10.1.2.0/24" }] }],
      "ingress-addresses": ["db.example", "10.1.2.3"],
    });
    expect(ok("network-get --primary-address db") + ok("unit-get public-address")).toBe("10.1.2.3\ndb.example\n");
  });
  expect(() => juju.setAddresses("0", ["10.0.0.1/99"])).toThrow("neither an address nor a host name");
});

describe("actions", () => {
  const params = { who: { type: "string" }, times: { type: "integer", default: 2 } };
  const app = charm("app", { actions: { greet: { params, required: ["who"] } } });

  test("are validated, more strictly by Juju 4", async () => {
    const [three, four] = [await alone(app), await alone(app, { version: "4.0.5" })];
    expect(() => three.runAction("app/0", "nope")).toThrow('action "nope" not defined');
    expect(() => three.runAction("app/0", "greet")).toThrow('"who" property is missing');
    expect(() => three.runAction("app/0", "greet", { who: 1 })).toThrow("must be of type string");
    expect(three.runAction("app/leader", "greet", { who: "", extra: 1 }).unit).toBe("app/0");
    expect(() => four.runAction("app/0", "greet", { who: "", extra: 1 })).toThrow('"extra" is not allowed');
  });

  test.each([
    ["action-log done", 0, "completed", "", { a: "1" }],
    ["action-fail why", 0, "failed", "why", { a: "1" }],
    ["action-fail why", 1, "failed", "exit status 1", {}],
    ["action-log done", 2, "failed", "exit status 2", {}],
  ])("after %s and exit %i are %s", async (line, code, status, message, state) => {
    const juju = await alone(app);
    juju.on("app", "greet", ({ ok, json, refusal, env }) => {
      expect([env.JUJU_HOOK_NAME, env.JUJU_DISPATCH_PATH, env.HOME]).toEqual(["", "actions/greet", undefined]);
      expect(json("action-get")).toEqual({ who: "you", times: 2 });
      expect(refusal("action-set a.stdout=1")).toMatch(/^2 .*reserved/);
      expect(refusal("action-set a_b=1")).toMatch(/^2 .*lowercase/);
      for (const each of ["action-log begun", "action-set a.b=1 a.c=x=y", "state-set a=1", line]) ok(each);
      return code;
    });
    const task = juju.runAction("app/0", "greet", { who: "you" });
    await juju.settle();
    expect(task).toMatchObject({ status, message, results: { a: { b: "1", c: "x=y" }, "return-code": code } });
    expect(task.log[0].message).toBe("begun");
    expect([juju.view.unit("app/0").state, juju.view.unit("app/0").failedHook]).toEqual([state, undefined]);
  });
});

test("any hook can be fired, and changes nothing that the agent has handled", async () => {
  const juju = await related();
  juju.fire("web/0", "db-relation-departed");
  juju.fire("web/0", "install");
  expect(() => juju.fire("web/0", "nope")).toThrow("not a lifecycle");
  expect(() => juju.fire("web/0", "db-relation-joined", { remoteUnit: "db/7" })).toThrow("db/7 has not joined");
  expect((await juju.settle()).hooks("web/0")).toEqual(["db-relation-departed db/0", "install"]);
  expect(await juju.ask("web/0", ({ json }) => json("relation-list -r0"))).toEqual(["db/0"]);
});
