import { describe, expect, test } from "vitest";
import { cloudProvider, integrator, PROVIDER_TOKENS } from "../support/world/cloud-provider.ts";
import { accepted, allActive, HOUR, tokensOf, up } from "./support.ts";

async function addProvider(
  cluster,
  schemas,
  { principal = "integrator", endpoints = ["kube-control", "tokens"] } = {},
) {
  if (principal === "integrator") cluster.model.deploy(integrator, { units: 2 });
  cluster.model.configure("cp", { "admin-applications": "cloud-provider" });
  cluster.model.deploy(cloudProvider(schemas));
  cluster.integrate("cloud-provider:juju-info", principal);
  for (const endpoint of endpoints) cluster.integrate(`cloud-provider:${endpoint}`, `cp:${endpoint}`);
  await allActive(cluster);
}

/** Gives a function that says which of the tokens that the unit holds now are still taken. */
function watchTokens(cluster, unit) {
  const held = JSON.parse(cluster.model.host(unit).disk.read(PROVIDER_TOKENS) ?? "[]");
  const { ca } = cluster.kubeconfig("cp/0");
  return () =>
    accepted(
      cluster,
      held.map((token) => ({ ca, token })),
    );
}

describe("a subordinate on another machine, which goal-state does not list", () => {
  test.each([
    ["schema 1", [0, 1], ["kube-control", "tokens"], [true, true]],
    ["schema 0", [0], ["kube-control", "tokens"], [true, true]],
    ["schema 2, on tokens alone", [2], ["tokens"], [true]],
  ])("gets its tokens in %s", async (_name, schemas, endpoints, expected) => {
    const cluster = await up({ w: 0 });
    await addProvider(cluster, schemas, { endpoints });
    await cluster.later(2 * HOUR);
    for (const unit of ["cloud-provider/0", "cloud-provider/1"]) expect(watchTokens(cluster, unit)()).toEqual(expected);
  });
});

describe("a requirer that is no node keeps its tokens for the grace period, so that its stop hook can clean up", () => {
  test.each([
    ["its principal is removed", "integrator", (model) => model.removeUnit("integrator/0")],
    ["it is removed", "integrator", (model) => model.removeApplication("cloud-provider")],
    [
      "it is taken off the leader's own machine",
      "cp",
      (model) => model.removeRelation("cloud-provider:juju-info", "cp"),
    ],
  ])("when %s", async (_name, principal, remove) => {
    const cluster = await up({ w: 0 });
    await addProvider(cluster, [0, 1], { principal });
    const unit = cluster
      .unitsOf("cloud-provider")
      .find((each) => cluster.machineOf(each) === cluster.machineOf(`${principal}/0`));
    const stillAccepted = watchTokens(cluster, unit);
    remove(cluster.model);
    await cluster.settle();
    expect(cluster.model.view.units().map(({ id }) => id)).not.toContain(unit);

    await cluster.later(HOUR / 2);
    expect(stillAccepted()).toEqual([true, true]);
    await cluster.later(HOUR);
    expect([stillAccepted(), tokensOf(cluster, unit)]).toEqual([[false, false], []]);
  });
});
