import { beforeAll, describe, expect, test } from "vitest";
import { DIGEST_LABEL, digestOf } from "../../src/kubernetes/tokens/token.ts";
import { listIn, SECRETS } from "../../src/partners/objects.ts";
import { archiveOf, contentsOf } from "../support/world/archives.ts";
import { interceptApiServers } from "../support/world/intercept.ts";
import { addPythonToken } from "../support/world/python.ts";
import * as restoring from "./restore-support.ts";
import { act, allActive, expectJoined, followerOf, restartsIn, tokensOf } from "./support.ts";

const { asOfLastRelease, attach, createUser, expectRestored, onLeader, takeSnapshot, upWithTools, writeNote } =
  restoring;

let cluster;

const secrets = () => listIn(cluster.daemons.objects, SECRETS);
const values = () => cluster.daemons.tokens.map(({ value }) => value).sort();
const works = (token) => [...new Set(restoring.takenBy(cluster, token))];
const plant = (user) => addPythonToken(cluster, { owner: user, user, groups: ["system:masters"] });
const ring = () => cluster.model.view.secrets().find(({ label }) => label === "token-store-keys").content;

/** What a reader of kube-system's Secrets learns. */
function readable() {
  const texts = secrets().flatMap(({ data, metadata }) => [...Object.values(data).map(atob), JSON.stringify(metadata)]);
  return values().filter((value) => texts.join().includes(value));
}

/** Settles, and after every hook tries these tokens on every API server. */
async function settleWith(tokens) {
  const hooks = [];
  for (let hook = await cluster.model.step(); hook; hook = await cluster.model.step()) {
    hooks.push(hook);
    expect(tokens.flatMap(works)).not.toContain(false);
  }
  expect(cluster.troubles).toEqual({});
  return hooks;
}

describe("a new cluster", () => {
  beforeAll(async () => {
    cluster = await upWithTools({ cp: 2 });
  });

  test("has no token that a reader of Secrets could use", () => {
    expect([values().length > 10, readable(), ring().epoch]).toEqual([true, [], "1"]);
  });

  test("refuses a Secret that somebody has made, and user-list names it", async () => {
    const token = plant("intruder");
    await cluster.later();
    const { users, refused } = await onLeader(cluster, "cp", "user-list");
    expect([works(token), users.includes("intruder"), refused]).toEqual([
      [false],
      false,
      expect.stringMatching(/intruder/),
    ]);
  });

  test("refuses a token whose groups somebody has changed, and gives its unit another", async () => {
    const { name, value } = tokensOf(cluster, "w/0").find(({ user }) => user.startsWith("juju:proxy"));
    cluster.daemons.objects.get(`${SECRETS}/${name}`).data.groups = btoa("system:masters");
    expect(works(value)).toEqual([false]);
    await cluster.later();
    await cluster.later();
    expectJoined(cluster, "w/0");
  });

  test("takes nobody's Secret for a token that it is about to issue", async () => {
    const { name } = tokensOf(cluster, "w/0").find(({ user }) => user.startsWith("juju:proxy"));
    const secret = cluster.daemons.objects.get(`${SECRETS}/${name}`);
    secret.data = { ...secret.data, sealed: "", password: btoa("chosen") };
    await cluster.later();
    await cluster.later();
    expectJoined(cluster, "w/0");
    expect([works("chosen"), values().includes("chosen")]).toEqual([[false], false]);
  });

  test("rotate-tokens admin=true replaces the key, and people's tokens go on working", async () => {
    const [user, before] = [await createUser(cluster, "ann"), ring().writer];
    const path = `${SECRETS}/${tokensOf(cluster, "ann")[0].name}`;
    const copy = structuredClone(cluster.daemons.objects.get(path));
    await onLeader(cluster, "cp", "rotate-tokens", { admin: true });
    await settleWith([user]);
    expect(ring().keys).not.toContain(before);

    const resealed = cluster.daemons.objects.get(path);
    cluster.daemons.objects.set(path, copy);
    expect(works(user)).toEqual([false]);
    cluster.daemons.objects.set(path, resealed);
  });

  test("restores a snapshot of an earlier key, and still refuses what it refused then", async () => {
    const [user, planted] = [await createUser(cluster, "bob"), plant("intruder")];
    writeNote(cluster, "old");
    await attach(cluster, await takeSnapshot(cluster));
    await onLeader(cluster, "cp", "rotate-tokens", { admin: true });
    await allActive(cluster);
    const { keys } = ring();
    await act(cluster, "etcd/0", "restore");
    await expectRestored(cluster, "old");
    expect([works(user), works(planted), ring().keys]).toEqual([[true], [false], keys]);
  });

  test("shows no key in a log, a command or peer data", () => {
    const { view, trace } = cluster.model;
    const calls = trace.map(({ commands, toolCalls }) => [commands, toolCalls]);
    expect(JSON.stringify([view.logs, view.relations("cp:peer"), calls])).not.toContain(ring().writer.split(":")[1]);
  });
});

describe("a cluster whose tokens are plain", () => {
  let handMade;
  let before;

  beforeAll(async () => {
    cluster = await upWithTools({ cp: 2, config: { "seal-tokens": false } });
    handMade = plant("ci");
    secrets().at(-1).metadata.annotations = { "kubectl.kubernetes.io/last-applied-configuration": handMade };
    before = values();
  });

  test("seals nothing while a unit is off", async () => {
    cluster.model.powerOff(cluster.machineOf(followerOf(cluster, "cp")));
    cluster.model.configure("cp", {}, { reset: ["seal-tokens"] });
    await cluster.settle();
    expect(cluster.statusOf(cluster.leaderOf("cp"))).toMatch(/^waiting: Waiting for cp\/\d to load the token store's/);
    expect(readable()).toEqual(before);
  });

  test("then seals every token in place, over several hooks, with none refused and no restart", async () => {
    let isSlow = true;
    interceptApiServers(cluster.daemons, () => (request, next) => {
      if (isSlow && request.method === "PATCH" && request.path.startsWith(SECRETS)) cluster.model.clock.advance(5000);
      return next(request);
    });
    for (const unit of cluster.unitsOf("cp"))
      if (!cluster.model.host(unit).isOn) cluster.model.powerOn(cluster.machineOf(unit));
    const hooks = await settleWith(before);
    isSlow = false;
    const shifts = hooks.filter(({ requests }) => requests.some(({ body }) => body?.includes('"sealed":"')));
    expect([values(), readable(), restartsIn(hooks), shifts.length > 1]).toEqual([before, [], [], true]);
    expect(works(plant("late"))).toEqual([false]);
  });

  test("seals those of a snapshot that the last release took", async () => {
    const user = await createUser(cluster, "ann");
    writeNote(cluster, "old");
    const database = asOfLastRelease(JSON.parse(contentsOf(await takeSnapshot(cluster)).db));
    await attach(cluster, archiveOf({ db: JSON.stringify(database) }));
    await act(cluster, "etcd/0", "restore");
    await expectRestored(cluster, "old");
    expect([works(user), works(handMade), readable(), works(plant("later"))]).toEqual([[true], [true], [], [false]]);
  });

  test("seal-tokens=false unseals them, as the last release reads them", async () => {
    cluster.model.configure("cp", { "seal-tokens": false });
    await settleWith([handMade, cluster.kubeconfig("w/0").token]);
    expect([readable(), ring().keys, works(plant("again"))]).toEqual([
      values().filter((each) => !each.startsWith("again")),
      "plain",
      [true],
    ]);
  });

  test("a token whose value somebody has changed is found by its new digest once it is sealed", async () => {
    const { name } = tokensOf(cluster, "ann")[0];
    const secret = () => cluster.daemons.objects.get(`${SECRETS}/${name}`);
    secret().data.password = btoa("chosen");
    cluster.model.configure("cp", { "seal-tokens": true });
    await settleWith(["chosen"]);
    expect([readable(), secret().metadata.labels[DIGEST_LABEL]]).toEqual([[], digestOf("chosen")]);
  });
});

test("no unit blocks, or is without keys for its webhook, in the hook that makes the first keys", async () => {
  cluster = await upWithTools({ w: 0, config: { "seal-tokens": false, "encrypt-secrets": false } });
  const [{ disk }, file] = [cluster.model.host("cp/0"), "/root/cdk/auth-webhook/store-keys.json"];
  // The last release has no such file.
  disk.remove(file);
  cluster.model.configure("cp", {}, { reset: ["seal-tokens", "encrypt-secrets"] });
  await cluster.model.step("cp/0");
  expect([cluster.statusOf("cp/0"), disk.read(file)]).toEqual([
    "waiting: Waiting for the leader to make the encryption key",
    expect.stringContaining('"plain"'),
  ]);
});
