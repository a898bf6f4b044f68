import { describe, expect, test } from "vitest";
import { defineAction, endpoint } from "../../../src/juju/index.ts";
import { TestModel } from "../../../src/testing/index.ts";
import { charmWith } from "./probe.ts";

const DOWNLOAD =
  "could not download resource: HTTP request failed: Get https://10.0.0.1:17070/units/unit-app-0/resources/bin";

describe("a resource", () => {
  async function fetching(reason) {
    const model = new TestModel();
    const seen = [];
    const resources = { bin: { type: "file", filename: "bin", description: "A program." } };
    const steps = [async ({ model }) => seen.push(await model.resource("bin"))];
    model.deploy(charmWith({ resources, steps }), { resources: { bin: "content" } });
    model.failTool("app", "resource-get", `${DOWNLOAD}: ${reason}`);
    await model.settle();
    return { model, seen, status: () => model.view.unit("app/0").status };
  }

  test.each([
    "resource#app/bin not found",
    'while getting resource from charmhub: resource "bin" not found',
    "getting UUID of resource bin for application app: resource not found",
  ])("is not attached if Juju says: %s", async (reason) => {
    const { seen, status } = await fetching(reason);
    expect([new Set(seen), status().status]).toEqual([new Set([undefined]), "active"]);
  });

  test.each(["dial tcp 10.0.0.1:17070: connect: connection refused", "unexpected EOF", 'model "1234" not found'])(
    "is waited for, and fetched by the next hook, if Juju says: %s",
    async (reason) => {
      const { model, seen, status } = await fetching(reason);
      expect([seen, status()]).toMatchObject([
        [],
        { status: "waiting", message: `Cannot fetch resource bin: ${reason}` },
      ]);

      model.failTool("app", "resource-get");
      model.updateStatus();
      await model.settle();
      expect([seen, status().status]).toEqual([[expect.stringMatching(/\/bin$/)], "active"]);
    },
  );
});

test("an action that crashes leaves its reason, redacted, on standard error, and commits nothing", async () => {
  const run = async ({ model }) => {
    model.conceal("HUSH-concealed-by-name");
    model.unit.state.update({ half: "done" });
    throw new Error("It broke on HUSH-concealed-by-name");
  };
  const model = new TestModel();
  model.deploy(charmWith({ actions: { go: defineAction({ description: "Goes.", run }) } }));
  await model.settle();
  expect(await model.run("app/0", "go")).toMatchObject({
    status: "failed",
    message: "exit status 1",
    results: { "return-code": 1, stderr: "It broke on [redacted]\n" },
  });
  expect(model.trace.at(-1).commits).toBe(0);
});

test("a relation whose -created hook was skipped is served from its first other hook", async () => {
  const talk = { talk: endpoint({ interface: "talk" }) };
  const agendas = [];
  const answer = async ({ model, relations }) => {
    const agenda = await model.agenda(["talk"]);
    agendas.push(agenda.units);
    for (const { ownUnit } of await relations.talk.relations()) ownUnit.update({ word: "hello" });
    agenda.close([]);
  };
  const model = new TestModel();
  model.deploy(charmWith({ provides: talk, steps: [answer] }));
  model.deploy(charmWith({ name: "far", requires: talk }));
  await model.settle();

  model.integrate("app", "far");
  while (await model.step("far/0"));
  // Looking for work is what makes an agent enter its new relations.
  expect(model.isIdle()).toBe(false);
  model.restartAgent("app/0");
  expect((await model.step("app/0")).hook).toBe("talk-relation-joined");
  const { unitData } = model.view.relations("app")[0].ends.find(({ application }) => application === "app");
  expect([unitData["app/0"].word, agendas.at(-1)]).toEqual(["hello", undefined]);
});

test("an action whose commit is rejected fails, with Juju's reason on standard error", async () => {
  const model = new TestModel();
  model.deploy(charmWith({ actions: { go: defineAction({ description: "Goes.", run: async () => ({}) }) } }));
  await model.settle();
  model.failNextCommit("app/0");
  expect(await model.run("app/0", "go")).toMatchObject({
    message: "committing requested changes failed",
    results: { "return-code": 1, stderr: expect.stringContaining("connection is shut down") },
  });
});
