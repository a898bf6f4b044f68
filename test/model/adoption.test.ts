import { beforeAll, describe, expect, test } from "vitest";
import { CHARMS } from "../../src/partners/cluster.ts";
import { readFlags, readSettings } from "../../src/partners/reading.ts";
import { addPythonToken, goBackToPython, SIGNING_KEY } from "../support/world/python.ts";
import { keysOn } from "../support/world/secret-storage.ts";
import { accepted, act, allActive, expectJoined, HOUR, tokensOf, up } from "./support.ts";

const identitiesOn = (cluster) =>
  cluster
    .hostsOf("cp")
    .map((host) => [readFlags(host, "kube-controller-manager")["cluster-name"], host.disk.read(SIGNING_KEY)]);
const writersOn = (cluster) => cluster.hostsOf("cp").map((host) => keysOn(host)[0].name);
const peerData = (cluster) => cluster.bags("cp:peer").cp.applicationData;

async function runAlone({ model }, unit) {
  const hooks = [];
  for (let hook = await model.step(unit); hook; hook = await model.step(unit)) hooks.push(hook);
  return hooks;
}
const secretWrites = (hooks) =>
  hooks.flatMap(({ toolCalls }) => toolCalls.filter(([tool]) => /^secret-(add|set)/.test(tool)));

describe("a Python cluster", () => {
  let cluster;
  let python;
  let before;
  const isAccepted = (token) => accepted(cluster, [{ ...before.admin, token }])[0];
  const labels = () => cluster.daemons.objects.get(`/api/v1/nodes/${cluster.nodeNameOf("w/0")}`).metadata.labels;

  beforeAll(async () => {
    cluster = await up({ cp: 2, w: 2 });
    cluster.model.setLeader("cp/0");
    await allActive(cluster);
    python = await goBackToPython(cluster);
    before = {
      admin: cluster.kubeconfig("cp/0", "client"),
      kubelet: cluster.kubeconfig("w/0").token,
      twin: addPythonToken(cluster, { owner: "admin", user: "admin", groups: ["system:masters"] }),
      user: addPythonToken(cluster, { owner: "ann", user: "ann" }),
      orphan: addPythonToken(cluster, { owner: "w/9", user: "system:cos:gone" }),
    };
    // Python gives a user's Secret to whoever names the user, such as a new unit on an old machine.
    const [inherited] = tokensOf(cluster, "w/1").filter(({ user }) => user.startsWith("system:node:"));
    [...cluster.daemons.objects.values()].find(({ metadata }) => metadata.name === inherited.name).data.uid =
      btoa("w/8");
    cluster.model.host("cp/0").disk.write("/root/cdk/known_tokens.csv", '# old\r\nt0k3n,bob,7,"a,b"\r\n');
  });

  test("our worker runs on its control plane, and drops a label that left the option during the refresh", async () => {
    Object.assign(labels(), { stale: "1", theirs: "1" });
    const state = { "Charm/LabelMaker[NodeBase]/StoredStateData[_stored]": { current_labels: { stale: "1" } } };
    cluster.model.host("w/0").onCommand("python3", () => JSON.stringify(state));
    cluster.model.refresh("w", CHARMS.w);
    await allActive(cluster);
    expect([cluster.kubeconfig("w/0").token, cluster.whoIs("w/0", "proxy")]).toEqual([
      before.kubelet,
      "system:kube-proxy",
    ]);
    expect([labels().stale, labels().theirs]).toEqual([undefined, "1"]);

    labels().stale = "by-hand";
    await cluster.later();
    expect(labels().stale).toBe("by-hand");
  });

  test("a follower that is refreshed first makes nothing, and the name and the key stay byte for byte", async () => {
    cluster.model.refresh("cp", CHARMS.cp);
    expect(secretWrites(await runAlone(cluster, "cp/1"))).toEqual([]);
    expect(cluster.statusOf("cp/1")).toBe("waiting: Waiting for its turn to restart");
    expect(cluster.whoIs("cp/1", "client")).toBe("admin");
    await allActive(cluster);
    expect(identitiesOn(cluster)).toEqual(Array(2).fill([python.name, python.key]));
    expect(peerData(cluster)).toMatchObject({ "cluster-name": python.name, "service-account-key": python.key });
  });

  test("every token goes on working, and each node keeps its own", async () => {
    await cluster.later(2 * HOUR);
    for (const unit of ["w/0", "w/1"]) expectJoined(cluster, unit);
    expect(cluster.kubeconfig("w/0").token).toBe(before.kubelet);
    expect(tokensOf(cluster, "w/8")).toEqual([]);
    expect([before.admin.token, before.twin, before.user, before.orphan, python.proxy].map(isAccepted)).not.toContain(
      false,
    );
    expect(readSettings(cluster.model.host("cp/0"), "token-webhook").staticTokens).toEqual([
      { token: "t0k3n", user: { username: "bob", uid: "7", groups: ["a", "b"] } },
    ]);
  });

  test("an adopted token is revoked when its unit leaves", async () => {
    cluster.model.removeUnit("w/1");
    await allActive(cluster);
    expect([tokensOf(cluster, "w/1"), cluster.nodeNames.length]).toEqual([[], 3]);
  });

  test("rotate-tokens retires the shared and the orphaned ones after the grace period, and spares people's", async () => {
    expect(await act(cluster, "cp/0", "rotate-tokens", { admin: true })).toMatchObject({ retiring: "2" });
    await allActive(cluster);
    await cluster.later();
    expect([before.kubelet, before.admin.token, before.twin, python.proxy].map(isAccepted)).toEqual([
      false,
      false,
      false,
      true,
    ]);
    await cluster.later(HOUR);
    expect([python.proxy, before.orphan, before.user].map(isAccepted)).toEqual([false, false, true]);
    expectJoined(cluster, "w/0");
  });

  test("Secrets and the signing key stay as the Python charm can use them", async () => {
    expect((await cluster.model.run("cp/0", "rotate-signing-key")).message).toMatch(/run finish-migration first$/);
    expect(JSON.stringify([...cluster.daemons.objects])).not.toContain('"sealed"');
    expect(writersOn(cluster)).toEqual(["identity", "identity"]);
  });

  test("a second signing key blocks and changes nothing, until finish-migration deletes Python's copy", async () => {
    const [{ id }] = cluster.model.view.relations("cp:peer");
    cluster.model.exec("cp/0", `relation-set -r ${id} --app service-account-key=another`);
    await cluster.settle();
    expect(cluster.statusOf("cp/1")).toMatch(/^blocked: A Python charm made another signing key/);

    expect(await act(cluster, "cp/0", "finish-migration")).toMatchObject({ result: "Deleted service-account-key" });
    await allActive(cluster);
    expect([peerData(cluster)["service-account-key"], identitiesOn(cluster)[1]]).toEqual([
      undefined,
      [python.name, python.key],
    ]);
    expect(await act(cluster, "cp/0", "finish-migration")).toMatchObject({
      result: "Nothing was kept for a Python charm",
    });
  });

  test("then Secrets are encrypted, and the tokens sealed", () => {
    expect(JSON.stringify([...cluster.daemons.objects])).not.toContain(btoa(before.user));
    expect(isAccepted(before.user)).toBe(true);
    expect(writersOn(cluster)).toEqual(["key1", "key1"]);
  });
});

test("a control plane from before 1.29 is adopted, past an option that this charm refuses", async () => {
  const cluster = await up({ cp: 2 });
  const { model } = cluster;
  model.setLeader("cp/0");
  const python = await goBackToPython(cluster, { isReactive: true });
  const unit = "/etc/systemd/system/cdk.master.auth-webhook.service";
  model.host("cp/0").disk.write(unit, "[Service]\nExecStart=python3 -m gunicorn\n");

  model.powerOff(cluster.machineOf("cp/1"));
  model.refresh("cp", CHARMS.cp, { config: { extra_sans: "not/a/name" } });
  await cluster.settle();
  expect(cluster.statusOf("cp/0")).toMatch(/^blocked: Invalid option extra_sans/);
  expect(model.host("cp/0").disk.read(unit)).toContain("token-webhook");

  model.configure("cp", { extra_sans: "" });
  await cluster.settle();
  // cp/1 may have had the turn as it went off.
  await cluster.later();
  expect(cluster.statusOf("cp/0")).toMatch(/^waiting: Waiting to restart: no other API server is ready/);
  expect((await model.run("cp/0", "finish-migration")).message).toBe("Not every unit runs this charm yet: cp/1");
  expect(model.view.application("cp").leaderSettings).toEqual({ cluster_tag: python.name, [SIGNING_KEY]: python.key });

  model.powerOn(cluster.machineOf("cp/1"));
  await allActive(cluster);
  expect(writersOn(cluster)).toEqual(["identity", "identity"]);
  await act(cluster, "cp/0", "finish-migration");
  await allActive(cluster);
  expect(writersOn(cluster)).toEqual(["key1", "key1"]);
  expect([model.view.application("cp").leaderSettings, identitiesOn(cluster)]).toEqual([
    {},
    Array(2).fill([python.name, python.key]),
  ]);
});
