import { beforeAll, describe, expect, test } from "vitest";
import { json } from "../../src/partners/network.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const stage = new Stage();
let cp;
let w;
beforeAll(async () => {
  cp = await stage.controlPlane();
  w = await stage.worker(cp, "w/0", {}, { config: { channel: "1.33/stable", taints: "gpu=a:NoSchedule" } });
});

const nodeOf = ({ host }) => stage.daemons.objects.get(`/api/v1/nodes/${host.hostname()}`);
const run = async (unit, action, params = {}) => (await unit.fire(on.action(action, params))).results;
const reportVersion = (unit, version) =>
  Object.assign(nodeOf(unit).status, { nodeInfo: { kubeletVersion: `v${version}` } });

test("taints are there from registration, follow the option, spare those of others and restart nothing", async () => {
  const taints = () => nodeOf(w).spec.taints;
  expect(taints()).toEqual([{ key: "gpu", value: "a", effect: "NoSchedule" }]);
  const theirs = { key: "theirs", effect: "NoExecute" };
  taints().push(theirs);

  let conflicts = 1;
  w.host.onRequest(({ method }) => (method === "PATCH" && conflicts-- > 0 ? json(409, {}) : undefined));
  expect((await w.configure({ taints: "gpu=b:NoSchedule, gpu=c:NoSchedule" })).restarts).toEqual([]);
  expect(taints()).toEqual([theirs, { key: "gpu", value: "c", effect: "NoSchedule" }]);
  await w.configure({ taints: "" });
  expect([taints(), w.status]).toEqual([[theirs], "active: Ready"]);

  stage.daemons.objects.delete(`/api/v1/nodes/${w.host.hostname()}`);
  await w.fire();
  expect(taints()).toEqual([]);
});

describe("upgrade", () => {
  test("refuses to skip a minor version, to pass the control plane, or to go blind", async () => {
    reportVersion(w, "1.33.7");
    reportVersion(cp, "1.33.7");
    await w.configure({ channel: "1.35/stable" });
    await expect(run(w, "upgrade")).rejects.toThrow("Not moving from 1.33.7 to 1.35.0: that skips a minor version");
    await w.configure({ channel: "1.34/stable" });
    await expect(run(w, "upgrade")).rejects.toThrow("host-3 (1.34.3) is ahead of the control plane on host-2 (1.33.7)");
    stage.daemons.api.isDown = true;
    await expect(run(w, "upgrade")).rejects.toThrow("the other nodes' versions are unknown");
    stage.daemons.api.isDown = false;
    expect(w.host.effects.filter(({ argv }) => argv?.[1] === "refresh" && argv[2] !== "--hold")).toEqual([]);
  });

  test("goes ahead behind the control plane, or when forced", async () => {
    reportVersion(cp, "1.34.3");
    expect(await run(w, "upgrade")).toEqual({ result: "Upgraded to 1.34.3" });
    await w.configure({ channel: "1.35/stable" });
    expect(await run(w, "upgrade", { force: true })).toEqual({ result: "Upgraded to 1.35.0" });
  });
});

test("pre-upgrade-check is ready only while nothing stands in the way", async () => {
  const deprecated = (resource, release) =>
    `apiserver_requested_deprecated_apis{group="g",removed_release="${release}",resource="${resource}",subresource="",version="v1"} 1\n`;
  const answers = { "/metrics": deprecated("a", "") + deprecated("b", "1.37") };
  cp.host.onRequest(({ url }) => {
    const body = answers[new URL(url).pathname];
    return body && { status: 200, body };
  });
  reportVersion(cp, "1.35.0");
  const harmless = "g/v1/a, with no removal planned\ng/v1/b, which 1.37 removes";
  expect(await run(cp, "pre-upgrade-check")).toEqual({
    ready: "true",
    "version-skew": "ok",
    etcd: "ok",
    "unready-nodes": "ok",
    "deprecated-apis": harmless,
  });

  answers["/metrics"] = deprecated("c", "1.36");
  expect(await run(cp, "pre-upgrade-check")).toMatchObject({
    ready: "false",
    "deprecated-apis": "g/v1/c, which 1.36 removes",
  });

  const full = {
    header: { cluster_id: "1", member_id: "1" },
    version: "3.6.5",
    leader: "1",
    errors: ["alarm:NOSPACE"],
  };
  Object.assign(answers, { "/v3/maintenance/status": JSON.stringify(full), "/metrics": "#" });
  reportVersion(cp, "1.34.3");
  reportVersion(w, "1.35.0").conditions = [];
  expect(await run(cp, "pre-upgrade-check")).toEqual({
    ready: "false",
    "version-skew": "host-3 (1.35.0) is ahead of the control plane on host-2 (1.34.3)",
    etcd: "https://10.0.0.1:2379 is not healthy",
    "unready-nodes": "host-3",
    "deprecated-apis": "ok",
  });
});

test("a user with a lifetime is gone once that is over, and a lifetime has bounds", async () => {
  const hasUser = () => stage.daemons.tokens.some(({ user }) => user === "temp");
  const { expires } = await run(cp, "user-create", { name: "temp", lifetime: "1h" });
  expect(Date.parse(expires) - cp.host.clock.now().getTime()).toBe(3_600_000);
  await cp.fire(on.updateStatus());
  expect(hasUser()).toBe(true);
  cp.host.clock.advance(3_600_000);
  await cp.fire(on.updateStatus());
  expect(hasUser()).toBe(false);
  for (const lifetime of ["0", "soon", "9999999999d"])
    await expect(run(cp, "user-create", { name: "temp", lifetime })).rejects.toThrow("Invalid parameter lifetime");
});
