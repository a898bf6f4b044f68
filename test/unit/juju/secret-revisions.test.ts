import { describe, expect, test } from "vitest";
import { endpoint } from "../../../src/juju/index.ts";
import { Harness, on } from "../../../src/testing/index.ts";
import { charmWith, probe, VERSIONS } from "./probe.ts";

const secret = { owner: "application", label: "mine", content: { value: "old" }, revisions: [1, 2] };
const state = { leader: true, secrets: [secret] };
const event = on.secretRemove(secret, 1);

test.each([
  ["3.6.10", [1, 10]],
  ["3.6.11", [10]],
])("on Juju %s, being told to remove revision 1 leaves revisions %j", async (version, revisions) => {
  const old = { ...secret, revisions: [1, 10] };
  const run = await probe({}, () => {}, { ...state, secrets: [old] }, { version, event: on.secretRemove(old, 1) });
  expect(run.state.secrets).toMatchObject([{ revisions, content: old.content }]);
});

describe.each(VERSIONS)("on Juju %s, in the hook that removes a revision", (version) => {
  const run = (step, given = state, during = event) => probe({}, step, given, { version, event: during });

  test("the steps still find and count the secret", async () => {
    const look = async ({ model: { secrets } }) => [await secrets.count(), await secrets.put("mine", secret.content)];
    const { value, state } = await run(look);
    expect([value, state.secrets]).toMatchObject([[1, state.secrets[0].uri], [{ revisions: [2] }]]);
  });

  test("the steps can remove the secret", async () => {
    const { state } = await run(({ model }) => model.secrets.remove("mine"));
    expect([state.secrets, state.unitState["charm.v1.unused-revisions"]]).toEqual([[], undefined]);
  });

  test("a write survives, and the next hook removes the revision", async () => {
    const put = ({ model }) => model.secrets.put("mine", { value: "new" });
    const written = await run(put);
    expect(written.state.secrets).toMatchObject([{ content: { value: "new" }, revisions: [1, 2, 3] }]);
    const next = await run(put, written.state, on.updateStatus());
    expect(next.state.secrets).toMatchObject([{ revisions: [2, 3] }]);
    const idle = await run(() => {}, next.state, on.updateStatus());
    expect(idle.toolCalls.filter(([tool]) => tool.startsWith("secret"))).toEqual([]);
  });

  test.each([{ leader: false }, { secrets: [] }])("a removal that was put off is dropped after %j", async (change) => {
    const written = await run(({ model }) => model.secrets.put("mine", { value: "new" }));
    const next = await run(() => {}, { ...written.state, ...change }, on.updateStatus());
    expect(next.state.unitState["charm.v1.unused-revisions"]).toBeFalsy();
  });

  test("a grant survives, even if a handler asked for the removal first", async () => {
    const grant = async ({ model }) => {
      const [relation] = await model.relations("db");
      await model.secrets.grant(await model.secrets.find("mine"), relation);
    };
    const handler = ({ model, event }) => model.secrets.removeRevision(event.secret.uri, event.secret.revision);
    const provides = { db: endpoint({ interface: "db" }) };
    const harness = new Harness(charmWith({ provides, on: { "secret-remove": handler }, steps: [grant] }), { version });
    const result = await harness.run(event, { ...state, relations: [{ endpoint: "db", id: 4 }] });
    expect(result.state.secrets[0].grants).toEqual({ 4: ["remote"] });
  });
});
