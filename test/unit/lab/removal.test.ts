import { expect, onTestFinished, test, vi } from "vitest";
import { labModel } from "./model.ts";

async function withStuckUnit() {
  const lab = await labModel(({ name }) => Number(name === "stop"));
  await lab.juju(`deploy ${await lab.pack("app")}`);
  return lab;
}

test("--no-wait needs --force, and then removes a stuck unit at once", async () => {
  const { juju, json } = await withStuckUnit();
  await expect(juju("remove-unit --no-prompt --no-wait app/0")).rejects.toThrow("--no-wait without --force not valid");
  await juju("remove-unit --no-prompt app/0");
  expect((await json("show-unit app/0"))["app/0"].life).toBe("dying");
  await juju("remove-application --no-prompt --force --no-wait app");
  expect((await json("status")).machines).toEqual({});
});

test("without it, the controller's own timer removes the unit after a minute", async () => {
  const { cloud } = await withStuckUnit();
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  cloud.engine.removeUnit("app/0", { force: true });
  await vi.advanceTimersByTimeAsync(59_000);
  expect([cloud.engine.view.unit("app/0").dying, cloud.isIdle()]).toEqual([true, false]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(cloud.engine.view.units()).toEqual([]);
});
