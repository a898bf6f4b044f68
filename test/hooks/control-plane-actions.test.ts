import { beforeAll, describe, expect, test } from "vitest";
import { readKubeconfig } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const stage = new Stage();
let cp;
beforeAll(async () => {
  cp = await stage.controlPlane();
});

const run = async (action, params = {}) => (await cp.fire(on.action(action, params))).results;

describe("users", () => {
  const PATH = "/home/ubuntu/dev1-kubeconfig";
  const groupsOf = (name) => stage.daemons.tokens.find(({ user }) => user === name).groups;

  test("a user has exactly the groups given, and a private kubeconfig that works", async () => {
    expect(await run("user-create", { name: "dev1", groups: "dev, ops," })).toEqual({
      msg: 'User "dev1" created.',
      users: expect.stringMatching(/^admin, dev1, juju:proxy:cp\/0, system:/),
      kubeconfig: `juju scp cp/0:${PATH} .`,
    });
    await run("user-create", { name: "Dev2@example.com" });
    expect([groupsOf("dev1"), groupsOf("Dev2@example.com")]).toEqual([["dev", "ops"], []]);
    expect(cp.host.disk.stat(PATH)).toMatchObject({ mode: 0o600, uid: 1000 });
    expect(stage.daemons.whoAmI(cp.host, readKubeconfig(cp.host, PATH))).toBe("dev1");
  });

  test("rotate-tokens leaves a user's token alone", async () => {
    await run("rotate-tokens");
    expect(stage.daemons.tokens.filter(({ user }) => user === "dev1")).toHaveLength(1);
    expect(stage.daemons.whoAmI(cp.host, readKubeconfig(cp.host, PATH))).toBe("dev1");
  });

  test("a user that is deleted and made again has a new token", async () => {
    const old = readKubeconfig(cp.host, PATH);
    const { msg, users } = await run("user-delete", { name: "dev1" });
    expect([msg, users, cp.host.disk.stat(PATH)]).toEqual([
      'User "dev1" deleted.',
      (await run("user-list")).users,
      undefined,
    ]);
    expect(users).not.toContain("dev1");
    await run("user-create", { name: "dev1" });
    const whoHas = (access) => stage.daemons.whoAmI(cp.host, access);
    expect([whoHas(old), whoHas(readKubeconfig(cp.host, PATH))]).toEqual([undefined, "dev1"]);
  });

  test("a user whose kubeconfig cannot be written is not made", async () => {
    cp.host.disk.link("/etc/passwd", "/home/ubuntu/eve-kubeconfig");
    await expect(run("user-create", { name: "eve" })).rejects.toThrow("Cannot write /home/ubuntu/eve-kubeconfig");
    expect((await run("user-list")).users).not.toContain("eve");
  });

  test("a token that a unit was issued is not deleted", async () => {
    cp.relate({
      endpoint: "kube-control",
      remoteUnits: { "ccm/0": { kubelet_user: "ccm", auth_group: "system:masters" } },
    });
    await cp.configure({ "admin-applications": "ccm" });
    await expect(run("user-delete", { name: "ccm" })).rejects.toThrow('User "ccm" belongs to ccm/0');
  });
});

test("namespaces are made, listed and deleted", async () => {
  const NAMESPACES = "/api/v1/namespaces";
  stage.daemons.objects.set(`${NAMESPACES}/default`, { metadata: { name: "default" } });
  const items = () =>
    [...stage.daemons.objects].flatMap(([path, each]) => (/^\/api\/v1\/namespaces\/[^/]+$/.test(path) ? [each] : []));
  cp.host.onRequest(({ url }) =>
    url.includes(`${NAMESPACES}?`) ? { status: 200, body: JSON.stringify({ items: items() }) } : undefined,
  );

  expect(await run("namespace-create", { name: "team" })).toEqual({
    msg: 'Namespace "team" created.',
    namespaces: "default.",
  });
  expect(stage.daemons.objects.get(`${NAMESPACES}/team`).metadata.labels).toEqual({ name: "team" });
  await expect(run("namespace-create", { name: "team" })).rejects.toThrow('Namespace "team" already exists.');
  expect(await run("namespace-delete", { name: "team" })).toEqual({
    msg: 'Namespace "team" deleted.',
    namespaces: "default, team.",
  });
  expect(await run("namespace-list")).toEqual({ namespaces: "default." });
});

test("apply-manifest hands kubectl the manifest on standard input, and passes on its refusal", async () => {
  cp.host.onCommand("kubectl", (_, { input }) =>
    JSON.parse(input).kind === "Secret" ? "secret/a created\n" : { code: 1, stderr: "no such kind" },
  );
  expect(await run("apply-manifest", { json: '{"kind": "Secret"}' })).toEqual({
    summary: "Manifest applied.",
    output: "secret/a created\n",
  });
  await expect(run("apply-manifest", { json: '{"kind": "X"}' })).rejects.toThrow(
    "Cannot apply the manifest: no such kind",
  );
});

test.each([
  ["user-create", { name: "dev1" }, 'User "dev1" already exists.'],
  ["user-create", { name: "../x" }, "Invalid parameter name"],
  ["user-create", { name: "system:node:a" }, "is reserved"],
  ["user-delete", { name: "admin" }, "is reserved"],
  ["user-delete", { name: "nobody" }, 'User "nobody" does not exist.'],
  ["namespace-create", { name: "A/b" }, "Invalid parameter name"],
  ["namespace-delete", { name: "kube-system" }, 'Not allowed to delete "kube-system".'],
  ["namespace-delete", { name: "none" }, 'Namespace "none" does not exist.'],
  ["apply-manifest", { json: "{" }, "Invalid parameter json: it is not a JSON object with a kind"],
])("%s %j fails and changes nothing", async (action, params, message) => {
  const before = [...stage.daemons.objects];
  await expect(run(action, params)).rejects.toThrow(message);
  expect([...stage.daemons.objects]).toEqual(before);
});

test("restart restarts three daemons once each, and fails at one that does not come back", async () => {
  const { results, restarts } = await cp.fire(on.action("restart"));
  const restarted = { status: "restarted" };
  expect(results).toEqual({ "api-server": restarted, "controller-manager": restarted, "kube-scheduler": restarted });
  expect(restarts).toEqual(
    ["apiserver", "controller-manager", "scheduler"].map((name) => `snap.kube-${name}.daemon.service`),
  );

  stage.daemons.api.isDown = true;
  await expect(run("restart")).rejects.toThrow("Waiting for kube-apiserver to be ready");
});
