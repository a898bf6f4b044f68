import { expect, test } from "vitest";
import { alone, charm } from "./support.ts";

const reader = charm("app", { options: { login: { type: "secret" } } });

async function withGrantedSecret() {
  const juju = await alone(reader);
  const uri = juju.addSecret({ key: "one" }, { name: "login" });
  juju.grantSecret("login", "app");
  const read = (flag = "") => juju.ask("app/0", ({ json }) => json(`secret-get ${uri}${flag}`).key);
  const refusal = () => juju.ask("app/0", ({ refusal }) => refusal(`secret-get ${uri}`));
  return { juju, uri, read, refusal };
}

test("an option of type secret takes a URI, and an update reaches the units that have read it", async () => {
  const { juju, uri, read } = await withGrantedSecret();
  expect(() => juju.configure("app", { login: "login" })).toThrow('option "login" expected secret');
  juju.configure("app", { login: uri });
  juju.updateSecret("login", { key: "two" });
  expect((await juju.settle()).hooks("app/0")).toEqual(["config-changed"]);

  expect(await read()).toBe("two");
  juju.updateSecret("login", { key: "three" });
  await juju.settle();
  expect(juju.history.at(-1).env).toMatchObject({
    JUJU_HOOK_NAME: "secret-changed",
    JUJU_SECRET_ID: uri,
    JUJU_SECRET_LABEL: "",
  });
  expect([await read(), await read(" --refresh")]).toEqual(["two", "three"]);
});

test("a new name, a revocation and a removal run no hook, and the last two end the reading", async () => {
  const { juju, read, refusal } = await withGrantedSecret();
  await read();
  juju.updateSecret("login", {}, { name: "account" });
  juju.revokeSecret("account", "app");
  expect(await refusal()).toBe("1 ERROR permission denied");
  juju.removeSecret("account");
  expect(await refusal()).toMatch(/^1 ERROR secret "\w+" not found/);
  expect((await juju.settle()).history).toEqual([]);
});

test("old revisions stay, unless they are pruned once nobody tracks them", async () => {
  const { juju, read } = await withGrantedSecret();
  const revisions = () => juju.view.secrets()[0].revisions;
  await read();
  for (const key of ["two", "three"]) juju.updateSecret("login", { key });
  expect(revisions()).toEqual([1, 2, 3]);
  juju.updateSecret("login", {}, { autoPrune: true });
  expect(revisions()).toEqual([1, 3]);
  await read(" --refresh");
  expect(revisions()).toEqual([3]);
});

test("a grant goes with its application", async () => {
  const { juju } = await withGrantedSecret();
  juju.removeApplication("app");
  expect((await juju.settle()).view.secrets()).toMatchObject([{ grants: [] }]);
});

test("bad input changes nothing", async () => {
  const { juju } = await withGrantedSecret();
  const before = juju.view.secrets();
  expect(() => juju.addSecret({ key: "x" }, { name: "login" })).toThrow('secret with name "login" already exists');
  expect(() => juju.addSecret({})).toThrow("missing secret value");
  expect(() => juju.updateSecret("login", { Key: "x" }, { name: "other" })).toThrow('key "Key" not valid');
  expect(() => juju.updateSecret("login", {})).toThrow("at least one attribute");
  expect(() => juju.revokeSecret("login", "app", "absent")).toThrow('application "absent" not found');
  expect(() => juju.removeSecret("login", { revision: 2 })).toThrow("/2 not found");
  expect(juju.view.secrets()).toEqual(before);
});
