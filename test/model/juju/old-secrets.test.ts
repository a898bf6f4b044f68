import { expect, test } from "vitest";
import { related } from "./support.ts";

async function owning(version, revisions = 1) {
  const juju = await related({ version });
  const uri = await juju.ask("db/0", ({ ok }) => ok("secret-add --label mine key=1").trim());
  for (let n = 2; n <= revisions; n++) await juju.inside("db/0", ({ ok }) => ok(`secret-set ${uri} key=${n}`));
  return { juju, uri, ask: (script) => juju.ask("db/0", script) };
}

test.each([
  ["3.6.10", /^1 .*revision .*\/10 not found$/],
  ["3.6.11", /^0 $/],
])("on Juju %s, reading revision 10 after removing revision 1 gives %s", async (version, outcome) => {
  const { uri, ask } = await owning(version, 10);
  await ask(({ ok }) => ok(`secret-remove ${uri} --revision 1`));
  expect(await ask(({ refusal }) => refusal(`secret-get ${uri} --refresh`))).toMatch(outcome);
});

test.each([
  ["3.6.8", [8192], true],
  ["3.6.8", [8193], false],
  ["3.6.8", Array(9).fill(8000), false],
  ["3.6.9", [750_000], true],
  ["3.6.9", [750_001], false],
  ["3.6.9", [400_000, 400_000], false],
])("Juju %s takes values of %j bytes: %s", async (version, sizes, fits) => {
  const { uri, ask } = await owning(version);
  const pairs = sizes.map((size, index) => `key${index}=${"x".repeat(size)}`);
  expect(await ask(({ refusal }) => refusal(["secret-set", uri, ...pairs]))).toMatch(fits ? /^0 $/ : /^2 .*too large/);
});

test("removing a revision hides the secret for the rest of the hook, from all but secret-get", async () => {
  const { uri, ask } = await owning("3.6.11", 2);
  await ask(({ ok, json, refusal }) => {
    ok(`secret-remove ${uri} --revision 1`);
    expect([json("secret-ids"), json("secret-get --label mine")]).toEqual([null, { key: "2" }]);
    for (const line of [`secret-info-get ${uri}`, "secret-info-get --label mine", `secret-grant ${uri} -r 0`]) {
      expect(refusal(line)).toMatch(/^1 .*not found$/);
    }
  });
  expect(await ask(({ json }) => json("secret-ids"))).toHaveLength(1);
});
