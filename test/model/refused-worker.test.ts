import { expect, test } from "vitest";
import { up } from "./support.ts";

test("a worker that is refused sends the operator to the control plane's doctor, as any Juju can", async () => {
  const cluster = await up({ w: 0 });
  const { model } = cluster;
  const app = cluster.addWorkers("w", { model: "far" });
  for (const endpoint of ["kube-control", "tokens"]) model.removeRelation(`${app}:${endpoint}`, `cp:${endpoint}`);
  await cluster.settle();
  model.integrate(`${app}:kube-control`, "cp:kube-control", { offeredBy: app });
  await cluster.settle();

  const { message, results } = await model.run(`${app}/0`, "doctor");
  expect(JSON.stringify([message, results])).toMatch(/refuses w\/0: across models.*juju run \S+\/leader doctor/);
});
