import { describe, expect, test } from "vitest";
import { NODES, SECRETS } from "../../src/partners/objects.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const HOUR = 60 * 60_000;
const LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/juju-control-plane-restart";

/** Lets another client in just before the unit's first such request. Gives a function that says whether it came. */
function before({ host }, method, path, interfere) {
  let hasCome = false;
  host.onRequest((request) => {
    if (hasCome || request.method !== method || !request.url.endsWith(path)) return undefined;
    hasCome = true;
    interfere();
    return undefined;
  });
  return () => hasCome;
}

async function staged() {
  const stage = new Stage();
  const cp = await stage.controlPlane();
  return { stage, cp, objects: stage.daemons.objects };
}

describe("what another client has made under the same name is not deleted", () => {
  test("a user's new token, in place of the one that has expired", async () => {
    const { stage, cp, objects } = await staged();
    await cp.fire(on.action("user-create", { name: "dev1", lifetime: "1h" }));
    const path = `${SECRETS}/${stage.daemons.tokens.find(({ user }) => user === "dev1").name}`;
    cp.host.clock.advance(2 * HOUR);
    const successor = structuredClone(objects.get(path));
    delete successor.metadata.annotations["juju.is/expires-at"];
    const hasRaced = before(cp, "DELETE", path, () => objects.set(path, successor));
    await cp.fire(on.action("user-list"));
    expect([hasRaced(), objects.get(path)]).toEqual([true, successor]);
  });

  test("a Node, in place of that of a unit that has left", async () => {
    const { stage, cp, objects } = await staged();
    const path = `${NODES}/${(await stage.worker(cp, "w/0")).host.hostname()}`;
    const successor = structuredClone(objects.get(path));
    const hasRaced = before(cp, "DELETE", path, () => objects.set(path, successor));
    cp.relate({ endpoint: "kube-control", remoteApp: "w", remoteUnits: {} });
    await cp.fire();
    expect([hasRaced(), objects.get(path), cp.status]).toEqual([true, successor, "active: Ready"]);
  });
});

describe("the Lease on which restarts queue", () => {
  const heldBy = (holderIdentity, since) => ({
    metadata: {},
    spec: { holderIdentity, acquireTime: since.toISOString() },
  });

  /** A unit with no peer takes no lock. */
  async function withPeer() {
    const { cp, objects } = await staged();
    cp.relate({ endpoint: "peer", remoteUnits: { "cp/1": {} } });
    return { cp, objects };
  }

  test("stays with a unit that took it over during a very slow restart", async () => {
    const { cp, objects } = await withPeer();
    cp.host.onCommand("systemctl", ([verb], { next }) => {
      if (verb === "restart") objects.get(LEASE).spec.holderIdentity = "cp/1";
      return next();
    });
    await cp.fire(on.action("restart"));
    expect(objects.get(LEASE)?.spec.holderIdentity).toBe("cp/1");
  });

  test.each([
    ["takes", (objects, now) => Object.assign(objects.get(LEASE), heldBy("cp/2", now)), true],
    ["deletes", (objects) => objects.delete(LEASE), false],
  ])("has lapsed, and somebody else %s it first", async (_name, interfere, hasToWait) => {
    const { cp, objects } = await withPeer();
    const { clock } = cp.host;
    objects.set(LEASE, heldBy("cp/1", clock.now()));
    clock.advance(HOUR);
    const hasRaced = before(cp, "PATCH", LEASE, () => interfere(objects, clock.now()));
    const start = clock.now();
    await cp.fire(on.action("restart"));
    expect([clock.now() - start >= 5 * 60_000, hasRaced()]).toEqual([hasToWait, true]);
  });
});

test("a taint that another client adds while the worker writes its own is kept", async () => {
  const { stage, cp, objects } = await staged();
  const w = await stage.worker(cp, "w/0");
  const path = `${NODES}/${w.host.hostname()}`;
  const theirs = { key: "theirs", effect: "NoExecute" };
  before(w, "PATCH", path, () => objects.get(path).spec.taints.push(theirs));
  await w.configure({ taints: "gpu=a:NoSchedule" });
  expect(objects.get(path).spec.taints).toEqual([theirs, { key: "gpu", value: "a", effect: "NoSchedule" }]);
});
