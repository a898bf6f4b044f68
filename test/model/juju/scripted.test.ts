import { expect, test } from "vitest";
import { related } from "./support.ts";

const members = (juju) => juju.ask("db/0", ({ json }) => json("relation-list -r 0"));

test("a scripted unit runs no hooks, and others hear of it as of any unit", async () => {
  const juju = await related();
  const [unit] = juju.scripted.add("web", 1);
  await juju.settle();
  juju.scripted.write({ [unit]: { db: { a: "1" }, unrelated: { b: "2" } } });
  await juju.settle();
  expect(await juju.ask("db/0", ({ json }) => json(`relation-get -r 0 a ${unit}`))).toBe("1");
  juju.scripted.remove([unit]);
  await juju.settle();
  expect(juju.hooks("db/0")).toEqual(
    ["joined", "changed", "changed", "departed"].map((kind) => `db-relation-${kind} ${unit}`),
  );
  expect(juju.hooks(unit)).toEqual([]);
  expect(() => juju.scripted.remove(["web/0"])).toThrow("not scripted");
});

test("silent changes show, but wake nobody", async () => {
  const juju = await related();
  const silently = { silently: true };
  const read = () => juju.ask("db/0", ({ json }) => json("relation-get -r 0 a web/2"));
  juju.scripted.add("web", 2, silently);
  expect(await read()).toBe(null);
  juju.scripted.write({ "web/2": { db: { a: "1" } } }, silently);
  expect(await read()).toBe("1");
  juju.scripted.remove(["web/1"], silently);
  expect(await members(juju)).toEqual(["web/0", "web/2"]);
  expect((await juju.settle()).history).toEqual([]);
});
