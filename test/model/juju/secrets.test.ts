import { describe, expect, test } from "vitest";
import { alone, db, related, web } from "./support.ts";

/** db owns a secret labelled "main", which all of web may read. */
async function shared(options = {}, grant = "-r0") {
  const juju = await related({ dbs: 2, webs: 2, ...options });
  const uri = await juju.ask("db/0", ({ ok }) => {
    const added = ok("secret-add --label main key=one").trim();
    ok(`secret-grant ${added} ${grant}`);
    return added;
  });
  const read = (unit, flags = "") =>
    juju.ask(unit, ({ tool }) => {
      const { stdout, stderr } = tool(`secret-get ${uri} key ${flags}`.trim());
      return (stdout + stderr).trim();
    });
  const manage = (...lines) =>
    juju.inside("db/0", ({ ok }) => lines.forEach((line) => void ok(line.replace("URI", uri))));
  return { juju, uri, read, manage };
}

describe("revisions", () => {
  test("are tracked per unit, and the owner hears when one is no longer used", async () => {
    const { juju, read, manage } = await shared();
    expect(await read("web/0", "--label mine")).toBe("one");
    await manage("secret-set URI key=lost", "secret-set URI key=two");
    await manage("secret-set URI key=two --description same");
    await juju.settle();
    expect(juju.history).toMatchObject([{ unit: "web/0", line: "secret-changed", env: { JUJU_SECRET_LABEL: "mine" } }]);
    expect([await read("web/0"), await read("web/0", "--peek"), await read("web/0")]).toEqual(["one", "two", "one"]);
    expect(await read("web/1")).toBe("two");

    await juju.quiet();
    await juju.inside("web/0", ({ ok }) => ok("secret-get --label mine --refresh") && 1);
    await juju.settle();
    expect(juju.history).toMatchObject([{ unit: "db/0", line: "secret-remove", env: { JUJU_SECRET_REVISION: "1" } }]);
    await manage("secret-remove URI --revision 1");
    expect(juju.view.secrets()).toMatchObject([{ revisions: [2], content: { key: "two" }, grants: ["web"] }]);
  });

  test("that are pending show only with --peek or --refresh", async () => {
    const { juju, uri, read } = await shared();
    await juju.inside("db/0", ({ ok, json }) => {
      ok(`secret-set ${uri} key=two`);
      expect(json("secret-get --label main")).toEqual({ key: "one" });
      expect(json("secret-get --label main --refresh")).toEqual({ key: "two" });
    });
    expect(await read("db/0")).toBe("two");
  });

  test("rotate and expire on the leader once their time has come", async () => {
    let hours = 0;
    const { juju, manage } = await shared({ now: () => new Date(hours * 3_600_000) });
    await manage("secret-set URI --rotate hourly --expire 2h30m");
    const at = async (time) => {
      hours = time;
      (await juju.quiet()).updateStatus();
      return (await juju.settle()).history
        .filter(({ line }) => line !== "update-status")
        .map(({ unit, line }) => `${unit} ${line}`);
    };
    expect(await at(0.5)).toEqual([]);
    expect(await at(1)).toEqual(["db/0 secret-rotate"]);
    expect(await at(3)).toEqual(["db/0 secret-rotate", "db/0 secret-expired"]);
  });

  test("of a user's secret reach the applications that it is granted to", async () => {
    const juju = await alone(db);
    const uri = juju.addSecret({ key: "one" });
    expect(await juju.ask("db/0", ({ refusal }) => refusal(`secret-get ${uri}`))).toBe("1 ERROR permission denied");
    juju.grantSecret(uri, "db");
    await juju.inside("db/0", ({ ok }) => ok(`secret-get ${uri}`));
    juju.updateSecret(uri, { key: "two" });
    expect((await juju.settle()).hooks("db/0")).toEqual(["secret-changed"]);
  });
});

describe("access", () => {
  test("is per unit if so granted, and ends with a revocation or the relation", async () => {
    const { juju, read, manage } = await shared({}, "-r0 --unit web/1");
    expect([await read("web/0"), await read("web/1"), await read("db/1")]).toEqual([
      "ERROR permission denied",
      "one",
      "one",
    ]);
    await expect(manage("secret-grant URI -r0")).rejects.toThrow("unit level grants need to be revoked");
    juju.mistakes = [];
    await manage("secret-revoke URI -r0 --unit web/1", "secret-grant URI -r0 --unit web/0");
    expect([await read("web/0"), await read("web/1")]).toEqual(["one", "ERROR permission denied"]);
    juju.removeRelation("db", "web");
    await juju.settle();
    expect(await read("web/0")).toBe("ERROR permission denied");
  });

  test("to manage is the leader's", async () => {
    const { juju, uri } = await shared();
    await juju.inside("db/1", ({ refusal, json }) => {
      for (const line of ["secret-add key=1", `secret-set ${uri} key=1`, `secret-remove ${uri}`]) {
        expect(refusal(line)).toBe("1 ERROR this unit is not the leader");
      }
      expect(json("secret-ids")).toBeNull();
      expect(refusal("secret-info-get --label main")).toMatch(/not found$/);
      expect(refusal("secret-get --label nope")).toBe('1 ERROR consumer label "nope" not found');
    });
    const id = uri.slice(-20);
    expect(await juju.ask("db/0", ({ json }) => json(`secret-info-get ${id}`))).toEqual({
      [id]: {
        revision: 1,
        label: "main",
        owner: "application",
        access: [{ target: "application-web", scope: "relation-web.db#db.db", role: "view" }],
      },
    });
  });

  test("cannot be granted to a dying unit, or on a dying relation", async () => {
    const { juju, manage } = await shared({}, "-r0 --unit web/0");
    juju.removeUnit("web/1");
    expect((await manage("secret-grant URI -r0 --unit web/1")).message).toContain('cannot grant dying "unit-web-1"');
    expect((await manage("secret-grant URI -r0 --unit web/0")).status).toBe("completed");
    await manage("secret-revoke URI -r0 --unit web/0");
    juju.removeRelation("db", "web");
    expect((await manage("secret-grant URI -r0")).message).toContain("which is not alive");
  });

  test("across models takes the full URI, a whole application, and the offering side", async () => {
    const { juju, uri, read, manage } = await shared();
    juju.deploy(web, { model: "far" });
    juju.integrate("db", "far.web");
    await juju.settle();
    const alias = juju.view.relations("far.web")[0].ends[0].alias;
    expect((await manage(`secret-grant URI -r1 --unit ${alias}/0`)).message).toContain(
      "with a unit across a cross model",
    );
    await manage("secret-grant URI -r1");
    expect(await read("far.web/0")).toBe("one");
    const task = await juju.inside("far.web/0", ({ ok, refusal }) => {
      expect(refusal(`secret-get secret:${uri.slice(-20)}`)).toMatch(/not found$/);
      ok(`secret-grant ${ok("secret-add key=1").trim()} -r2`);
    });
    expect(task.message).toContain("sharing consumer secrets");
  });

  test("a unit's secret goes with the unit", async () => {
    const juju = await related({ dbs: 2 });
    await juju.inside("db/1", ({ ok }) => ok("secret-add --owner unit key=1"));
    expect(juju.view.secrets()).toMatchObject([{ owner: "db/1" }]);
    juju.removeUnit("db/1");
    expect((await juju.settle()).view.secrets()).toEqual([]);
  });
});

describe("the buffer", () => {
  test("keeps only the last grant on a relation", async () => {
    const { juju, manage } = await shared();
    await manage("secret-revoke URI -r0");
    await manage("secret-grant URI -r0 --unit web/0", "secret-grant URI -r0 --unit web/1");
    expect(juju.view.secrets()[0].grants).toEqual(["web/1"]);
  });

  test("lets a removal cancel a change, and a change cancel a removal", async () => {
    const { juju, manage } = await shared();
    await manage("secret-remove URI", "secret-set URI key=two");
    await manage("secret-set URI key=three", "secret-remove URI --revision 1");
    expect(juju.view.secrets()).toMatchObject([{ revisions: [2], content: { key: "two" } }]);
  });

  test("hides unknown secrets and clashing labels until the commit", async () => {
    const { juju, manage } = await shared();
    expect((await manage(`secret-remove ${"a".repeat(20)}`)).message).toMatch(/removing secrets.*not found/);
    expect((await manage("secret-add --label main key=2")).message).toMatch(/label "main" already exists/);
    expect(juju.view.secrets()).toHaveLength(1);
  });

  test("takes content from files that the agent can open, within limits", async () => {
    const juju = await alone(db);
    juju.files = { "/a": "from a file", "/map": '{"bbb":"b","ccc#base64":"Yw=="}', "/big": "x".repeat(750_001) };
    await juju.inside("db/0", ({ ok, json, refusal }) => {
      const uri = ok("secret-add aaa#file=/a --file /map").trim();
      expect(json(`secret-get ${uri}`)).toEqual({ aaa: "from a file", bbb: "b", ccc: "c" });
      expect(json(`secret-get ${uri} ccc#base64`)).toBe("Yw==");
      expect(refusal("secret-add --file -", "{}")).toMatch(/^2 ERROR open -/);
      expect(refusal("secret-add a_b=1")).toBe('2 ERROR key "a_b" not valid');
      expect(refusal("secret-add a-b=1")).toBe('2 ERROR key "a-b" not valid');
      expect(refusal("secret-add key#file=/big")).toMatch(/too large/);
    });
  });
});
