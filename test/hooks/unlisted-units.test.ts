import { describe, expect, test } from "vitest";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

describe("a leader that has yet to be shown a unit which goal-state does not list", () => {
  async function tokensLeftOf(user, listed) {
    const stage = new Stage();
    const cp = await stage.controlPlane();
    cp.relate({
      endpoint: "kube-control",
      remoteUnits: { "app/0": { kubelet_user: user, auth_group: "system:nodes" } },
    });
    await cp.fire();
    const held = () => stage.daemons.tokens.filter(({ owner }) => owner === "app/0").length;
    expect(held()).toBe(3);
    cp.relate({ endpoint: "kube-control", remoteApp: "app", remoteUnits: {} });
    await cp.fire(on.leaderElected(), { goalState: { relations: { "kube-control": { app: "joined", ...listed } } } });
    return held();
  }

  test.each([
    ["on other machines", {}],
    ["with one unit on this machine", { "app/1": "active" }],
  ])("keeps its tokens, since it may be a subordinate %s", async (_name, listed) => {
    expect(await tokensLeftOf("app/0", listed)).toBe(3);
  });

  test("revokes those of a node, which is never a subordinate", async () => {
    expect(await tokensLeftOf("system:node:n0", {})).toBe(0);
  });
});
