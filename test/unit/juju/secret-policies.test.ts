import { expect, test } from "vitest";
import { defineCharm } from "../../../src/juju/index.ts";
import { Harness, on, TestModel } from "../../../src/testing/index.ts";

const HOUR = 3_600_000;
const charmOf = (step) => defineCharm({ name: "app", summary: "", description: "", steps: [step] });

async function generating(policy) {
  let made = 0;
  const model = new TestModel();
  model.deploy(charmOf(({ model }) => model.secrets.generate("login", () => ({ password: `${++made}` }), policy)));
  await model.settle();
  async function after(hours) {
    model.clock.advance(hours * HOUR);
    model.updateStatus();
    const hooks = await model.settle();
    return { made, sets: hooks.flatMap(({ toolCalls }) => toolCalls.filter(([tool]) => tool === "secret-set")).length };
  }
  return { model, after };
}

test("a secret is made anew at each rotation, which the hooks in between do not put off", async () => {
  const { after } = await generating({ rotate: "daily", description: "Signs in" });
  for (const hours of [10, 10]) expect(await after(hours)).toEqual({ made: 1, sets: 0 });
  expect(await after(5)).toEqual({ made: 2, sets: 1 });
  expect(await after(23)).toEqual({ made: 2, sets: 0 });
  expect(await after(2)).toEqual({ made: 3, sets: 1 });
});

test("each revision has its own lifetime, and one that has expired is replaced and removed", async () => {
  const { model, after } = await generating({ expire: "2h", owner: "unit" });
  expect(await after(1)).toEqual({ made: 1, sets: 0 });
  expect(await after(1.5)).toEqual({ made: 2, sets: 1 });
  expect(await after(1.5)).toEqual({ made: 2, sets: 0 });
  expect(model.view.secrets().map(({ revisions }) => revisions)).toEqual([[2]]);
});

test("the rotation of another secret, or the expiry of an earlier revision, makes nothing", async () => {
  const harness = new Harness(charmOf(({ model }) => model.secrets.generate("login", () => ({ password: "new" }))));
  const [login, other] = ["login", "other"].map((label) => ({
    label,
    owner: "application",
    content: { password: "old" },
    revisions: [1, 2],
  }));
  for (const [event, revisions] of [
    [on.secretRotate(other), [1, 2]],
    [on.secretExpired(login, 1), [2]],
  ]) {
    const { state } = await harness.run(event, { leader: true, secrets: [login, other] });
    expect(state.secrets[0]).toMatchObject({ content: { password: "old" }, revisions });
  }
});

test("a new policy alone makes no revision", async () => {
  const [content, expire] = [{ password: "same" }, new Date("2030-01-01T00:00:00.500Z")];
  const harness = new Harness(charmOf(({ model }) => model.secrets.put("login", content, { rotate: "never", expire })));
  const secrets = [{ label: "login", owner: "application", content, rotate: "daily" }];
  const { state } = await harness.run(on.configChanged(), { leader: true, secrets });
  expect(state.secrets).toMatchObject([{ rotate: "never", expire: new Date("2030-01-01T00:00:00Z"), revisions: [1] }]);
  expect((await harness.run(on.updateStatus(), state)).toolCalls.map(([tool]) => tool)).not.toContain("secret-set");
});
