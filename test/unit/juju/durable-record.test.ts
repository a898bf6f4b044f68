import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { DurableRecord } from "../../../src/juju/index.ts";
import { FakeHost } from "../../../src/testing/index.ts";

const PATH = "/state/login.json";
const LOGIN = { user: "ada", passwords: ["hunter2"] };
const model = { stateDir: "/state", unit: { name: "app/0" }, app: { name: "app" }, charmName: "greeter" };

/** Version 1 was a password, and version 2 a list of them. */
function recordWith(text = undefined, spec = {}) {
  const host = new FakeHost();
  if (text !== undefined) host.disk.write(PATH, text, 0o600);
  const record = new DurableRecord(
    { host, model },
    {
      name: "login",
      holds: "the login",
      schema: v.object({ user: v.string(), passwords: v.array(v.string()) }),
      migrations: [(password) => [password.trim()], (passwords) => ({ user: "ada", passwords })],
      recovery: "juju run db/leader reset",
      ...spec,
    },
  );
  return { record, disk: host.disk };
}

const stored = (version, data) => JSON.stringify({ version, data });

function faultOf(act) {
  try {
    act();
  } catch ({ status, fault }) {
    return { status: status.name, ...fault };
  }
}

test("it is absent until it is written, in private and at the latest version, and again once it is removed", () => {
  const { record, disk } = recordWith();
  expect(record.read()).toBeUndefined();
  record.write(LOGIN);
  expect([record.read(), disk.read(PATH), disk.stat(PATH).mode]).toEqual([LOGIN, stored(3, LOGIN), 0o600]);
  record.remove();
  expect(disk.read(PATH)).toBeUndefined();
});

test("with no migrations, it reads what a plain record wrote", () => {
  expect(recordWith(stored(1, LOGIN), { migrations: undefined }).record.read()).toEqual(LOGIN);
});

test.each([stored(1, "hunter2"), stored(2, ["hunter2"])])("reading migrates %s, and leaves the file alone", (text) => {
  const { record, disk } = recordWith(text);
  expect([record.read(), disk.read(PATH)]).toEqual([LOGIN, text]);
});

const DAMAGED = {
  code: "record-damaged",
  mend: `juju exec --unit app/0 -- mv ${PATH} ${PATH}.damaged && juju run db/leader reset`,
};

describe.each([
  ["empty", "", DAMAGED],
  ["cut short", stored(3, LOGIN).slice(0, -2), DAMAGED],
  ["of no version", JSON.stringify({ data: LOGIN }), DAMAGED],
  ["of version 0", stored(0, LOGIN), DAMAGED],
  ["of another shape", stored(3, { passwords: "hunter2" }), DAMAGED],
  ["more than a migration can take", stored(1, LOGIN), DAMAGED],
  ["of a later version", stored(4, LOGIN), { code: "record-too-new", mend: "juju refresh app --path ./greeter.charm" }],
])("a file that is %s", (_name, text, expected) => {
  test.each(["read", "write", "remove"])("blocks %s, stays as it is, and is not quoted", (method) => {
    const { record, disk } = recordWith(text);
    const fault = faultOf(() => record[method](LOGIN));
    expect(fault).toMatchObject({ status: "blocked", cause: expect.stringContaining(PATH), ...expected });
    expect(JSON.stringify(fault)).not.toContain("hunter2");
    expect(disk.read(PATH)).toBe(text);
  });
});
