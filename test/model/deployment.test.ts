import { beforeAll, describe, expect, test } from "vitest";
import { readFlags } from "../../src/partners/reading.ts";
import { act, allActive, expectJoined, followerOf, restartsIn, up } from "./support.ts";

test.each([
  { version: "3.6.11", seed: 1, cni: true },
  { version: "3.6.11", seed: 2 },
  { version: "4.0.5", seed: 3, cni: true },
])(
  "a fresh deployment goes active with no update-status, starts each daemon once, and then rests: %j",
  async (shape) => {
    const cluster = await up(shape);
    expect(cluster.model.trace.map(({ hook }) => hook)).not.toContain("update-status");
    const statuses = cluster.model.trace.flatMap(({ toolCalls }) =>
      toolCalls.filter(([tool]) => tool === "status-set"),
    );
    expect(statuses.length).toBeGreaterThan(0);
    expect(statuses.map(String).filter((status) => /secret is missing/.test(status))).toEqual([]);
    expectJoined(cluster, "w/0");
    const starts = cluster.model.trace.flatMap(({ unit, restarts }) => restarts.map((service) => `${unit} ${service}`));
    // snapd starts a snap's service as it installs it, before that has the settings to run anything.
    const runsOf = (start) => starts.filter((each) => each === start).length - Number(start.includes(" snap."));
    expect(runsOf("cp/0 snap.kube-apiserver.daemon.service")).toBe(1);
    expect(starts.filter((start) => runsOf(start) !== 1)).toEqual([]);

    const hooks = await cluster.later();
    expect([hooks.flatMap(({ writes }) => writes), restartsIn(hooks)]).toEqual([[], []]);
  },
);

describe("a running cluster", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ ca: 2, cp: 2, version: "4.0.5", seed: 4 });
  });

  test("a change of easyrsa's leader, or of all its units, restarts nothing", async () => {
    cluster.model.setLeader(followerOf(cluster, "ca"));
    expect(restartsIn([...(await allActive(cluster)), ...(await cluster.later())])).toEqual([]);

    cluster.addUnit("ca");
    const hooks = await allActive(cluster);
    for (const unit of ["ca/0", "ca/1"]) cluster.model.removeUnit(unit);
    expect(restartsIn([...hooks, ...(await allActive(cluster))])).toEqual([]);
    expectJoined(cluster, "w/0");
  });

  test("with no balancer, a worker outlives each control plane in turn with no hook running", async () => {
    const hooks = cluster.model.trace.length;
    for (const machine of cluster.unitsOf("cp").map((unit) => cluster.machineOf(unit))) {
      cluster.model.powerOff(machine);
      expectJoined(cluster, "w/0");
      cluster.model.powerOn(machine);
    }
    expect(cluster.model.trace).toHaveLength(hooks);

    cluster.model.removeUnit("cp/0");
    await allActive(cluster);
    expectJoined(cluster, "w/0");
    expect(cluster.kubeconfig("w/0").url).toBe(`https://${cluster.model.view.unit("cp/1").address}:6443`);
    expect(cluster.model.host("w/0").systemd.isActive("cdk.api-failover")).toBe(false);
  });

  test("the signing key and the cluster's name outlast every control-plane unit", async () => {
    const identityOn = (host) => [
      host.disk.read("/root/cdk/serviceaccount.key"),
      readFlags(host, "kube-controller-manager")["cluster-name"],
    ];
    const before = identityOn(cluster.model.host("cp/1"));
    expect(before).toEqual([expect.stringContaining("PRIVATE KEY"), expect.stringMatching(/^kubernetes-\w{32}$/)]);
    const token = cluster.kubeconfig("w/0").token;

    await act(cluster, "cp/1", "get-recovery-key");
    cluster.model.removeUnit("cp/1");
    await cluster.settle();
    const successor = cluster.addUnit("cp");
    await allActive(cluster);

    expect(identityOn(cluster.model.host(successor))).toEqual(before);
    expect(cluster.kubeconfig("w/0").token).toBe(token);
    expect(cluster.nodeNames).toEqual([successor, "w/0"].map((unit) => cluster.nodeNameOf(unit)).sort());
    expectJoined(cluster, "w/0");
  });

  test("a host called Node01-GPU is node01-gpu to its Node, its users and its labels", async () => {
    const unit = cluster.addUnit("w", { hostname: "Node01-GPU" });
    cluster.model.configure("w", { labels: "gpu=yes" });
    await allActive(cluster);

    expect(cluster.whoIs(unit)).toBe("system:node:node01-gpu");
    expect(cluster.daemons.tokens.map(({ user }) => user)).toContain("system:cos:node01-gpu");
    expect(cluster.daemons.objects.get("/api/v1/nodes/node01-gpu").metadata.labels).toMatchObject({ gpu: "yes" });
  });
});
