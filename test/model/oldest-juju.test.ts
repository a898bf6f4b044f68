import { expect, test } from "vitest";
import { readPairs, recordPairs } from "../../src/charms/easyrsa/store/ledger.ts";
import { CHARMS } from "../../src/partners/cluster.ts";
import { TestModel } from "../../src/testing/index.ts";
import { probe } from "../unit/juju/probe.ts";

test.each(Object.keys(CHARMS))("%s is refused by a Juju that loses revisions, and taken by the next", (name) => {
  const deployOn = (version) => () => new TestModel({ version }).deploy(CHARMS[name]);
  expect(deployOn("3.6.10")).toThrow("(version >= 3.6.11)");
  expect(deployOn("3.6.11")).not.toThrow();
});

test("two pairs with the Python charm's text descriptions fit the ledger, as they would not on 3.6.8", async () => {
  const pairs = Array(2).fill({ cert: "c".repeat(4700), key: "k".repeat(1700) });
  const keep = async ({ model }) => recordPairs(model, "w/0", pairs).then(() => readPairs(model, "w/0"));
  expect((await probe({}, keep, { leader: true }, { version: "3.6.11" })).value).toEqual(pairs);
  await expect(probe({}, keep, { leader: true }, { version: "3.6.8" })).rejects.toThrow("too large");
});
