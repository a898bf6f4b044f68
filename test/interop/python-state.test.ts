import { readFileSync, writeFileSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { readPythonState } from "../../src/juju/index.ts";
import { localHost } from "../../src/machine/local-host.ts";
import { useScratchFolder } from "../cluster/support/setup.ts";

const charmDir = useScratchFolder();
const database = `${charmDir}/.unit-state.db`;
const read = (...parts) => readPythonState({ host: localHost, model: { charmDir } }, parts);

const WRITE = `
import json, pathlib, pickle, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.execute("create table kv (key text, data text)")
    db.execute("create table snapshot (handle text, data blob)")
    db.execute("insert into kv values (?, ?)", ("layer.id", json.dumps("abc")))
    db.execute("insert into snapshot values (?, ?)", ("Charm/Labels", pickle.dumps({"keys": {"b", "a"}})))
    db.execute("insert into snapshot values (?, ?)", ("Charm/Object", pickle.dumps(pathlib.PurePath("a"))))
`;

test("a Python charm's unit state is read as plain data, and never changed", async () => {
  expect(await read("layer")).toEqual({});
  await execa("python3", ["-c", WRITE, database]);
  const before = readFileSync(database);

  expect(await read("layer", "Labels")).toEqual({ "layer.id": "abc", "Charm/Labels": { keys: ["a", "b"] } });
  await expect(read("Object")).rejects.toThrow(/^Cannot read the Python charm's state: .*PurePosixPath/);
  expect(readFileSync(database)).toEqual(before);

  writeFileSync(database, "not a database, though long enough to be taken for one");
  await expect(read("layer")).rejects.toThrow(/^Cannot read the Python charm's state: .*not a database/);
});
