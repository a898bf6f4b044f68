import { expect, test } from "vitest";
import { parseDescription } from "../../../src/pack/parse-description.ts";
import { CHARMS } from "../../../src/partners/cluster.ts";
import { actionParams } from "../../../src/testing/juju/metadata.ts";

// Juju reads name=010 as 8 and name=1e3 as 1000, and the charm could not tell which of two namespaces was meant.
test.each(["namespace-create", "namespace-delete", "user-create", "user-delete"])(
  "%s takes a name of digits as text, and never a number that Juju has made of one",
  (action) => {
    const check = (name) => actionParams(CHARMS.cp.description, action, { name }, false);
    expect(CHARMS.cp.definition.actions[action].params.name.read(check("010").name)).toBe("010");
    for (const name of [8, true]) expect(() => check(name)).toThrow("must be of type string");
  },
);

test("a parameter that is text or an integer stays so when its charm is read back", async () => {
  const { metadata, actions } = CHARMS.etcd.description;
  const files = { "metadata.yaml": JSON.stringify(metadata), "actions.yaml": JSON.stringify(actions) };
  const { compact } = (await parseDescription(async (name) => files[name])).actions;
  expect([compact.params.revision.type, compact.additionalProperties]).toEqual([["string", "integer"], false]);
});
