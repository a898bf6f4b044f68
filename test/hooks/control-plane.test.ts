import { beforeAll, describe, expect, test } from "vitest";
import { controlPlane } from "../../src/charms/kubernetes-control-plane/charm.ts";
import { readFlags, readYaml, toAccess } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const SECRET_FILES = [
  "/root/cdk/server.key",
  "/root/cdk/client.key",
  "/root/cdk/serviceaccount.key",
  "/root/cdk/encryption-keys.json",
  "/root/cdk/etcd/client-key.pem",
  "/root/cdk/auth-webhook/bootstrap-token",
  "/root/cdk/auth-webhook/store-keys.json",
  "/root/cdk/kubeconfig",
  "/root/cdk/kubeproxyconfig",
  "/root/cdk/kubecontrollermanagerconfig",
  "/root/cdk/kubeschedulerconfig",
  "/root/.kube/config",
  "/home/ubuntu/.kube/config",
  "/home/ubuntu/config",
  "/opt/charm-programs/token-webhook/settings.json",
];
const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy"];
const SERVICES = ["cdk.master.auth-webhook", ...COMPONENTS.map((name) => `snap.${name}.daemon`)];

const workers = (...numbers) => ({
  endpoint: "kube-control",
  remoteUnits: Object.fromEntries(
    numbers.map((n) => [`w/${n}`, { kubelet_user: `system:node:w${n}`, auth_group: "system:nodes" }]),
  ),
});

describe("a running control plane", () => {
  const stage = new Stage();
  let cp;
  let healthy;
  beforeAll(async () => {
    cp = await stage.controlPlane();
    healthy = cp.state;
  });
  const recover = () => cp.fire(on.configChanged(), { config: {}, dying: false, goalState: undefined, ...healthy });

  test("is active, with its daemons enabled, its port open and its secrets private", () => {
    expect([cp.status, cp.state.ports, cp.state.workloadVersion]).toEqual(["active: Ready", ["6443/tcp"], "1.35.0"]);
    expect(SERVICES.filter((name) => cp.host.systemd.isActive(name) && cp.host.systemd.isEnabled(name))).toEqual(
      SERVICES,
    );
    expect(cp.modesOf(SECRET_FILES)).toEqual(Object.fromEntries(SECRET_FILES.map((path) => [path, 0o600])));
    expect(cp.host.disk.stat("/home/ubuntu/config").uid).toBe(1000);
  });

  test("sets its flags, and puts no token in any argv", () => {
    expect(readFlags(cp.host, "kube-apiserver")).toMatchObject({
      "advertise-address": "10.0.0.2",
      "etcd-servers": "https://10.0.0.1:2379",
      "anonymous-auth": "false",
      "authorization-mode": "Node,RBAC",
      "allow-privileged": "true",
    });
    expect(readYaml(cp.host, "/root/cdk/kubelet/config.yaml").registerWithTaints).toEqual([
      { key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" },
    ]);
    const argv = cp.host.effects.flatMap((effect) => effect.argv ?? []).join(" ");
    expect(stage.daemons.tokens).toHaveLength(6);
    for (const { value } of stage.daemons.tokens) expect(argv).not.toContain(value);
  });

  test.each([
    ["certificates", "easyrsa"],
    ["etcd", "etcd:db"],
    ["container-runtime", "containerd"],
    ["cni", "calico"],
  ])("names the cure for a missing %s relation, and goes on serving", async (endpoint, partner) => {
    cp.unrelate(endpoint);
    await cp.fire();
    expect(cp.status).toBe(`blocked: Missing ${endpoint} relation: juju integrate cp:${endpoint} ${partner}`);
    expect(SERVICES.filter((name) => !cp.host.systemd.isActive(name))).toEqual([]);
    await recover();
  });

  test("restarts only what an option affects, and keeps the last good value when the next is bad", async () => {
    expect((await cp.configure({ "allow-privileged": "false" })).restarts).toEqual([
      "snap.kube-apiserver.daemon.service",
    ]);
    expect((await cp.configure({ "allow-privileged": "maybe" })).restarts).toEqual([]);
    expect(cp.status).toBe('blocked: Invalid option allow-privileged: "maybe" is not auto, true or false');
    expect(readFlags(cp.host, "kube-apiserver")["allow-privileged"]).toBe("false");
    await recover();
  });

  test("tells the controller manager the pod network only if that hands it out", async () => {
    const network = () => readFlags(cp.host, "kube-controller-manager")["cluster-cidr"];
    expect(network()).toBeUndefined();
    await cp.configure({ "controller-manager-extra-args": "allocate-node-cidrs" });
    expect(network()).toBe("192.168.0.0/16");
    await recover();
  });

  test("get-kubeconfig gives a working admin kubeconfig, and logs no token", async () => {
    const { results, debugLog } = await cp.fire(on.action("get-kubeconfig"));
    const access = toAccess(JSON.parse(results.kubeconfig));
    expect([access.url, stage.daemons.whoAmI(cp.host, access)]).toEqual(["https://10.0.0.2:6443", "admin"]);
    expect(JSON.stringify(debugLog)).not.toContain(access.token);
  });

  test("rotate-tokens sends the operator to the leader", async () => {
    await expect(cp.fire(on.action("rotate-tokens"), { leader: false })).rejects.toThrow("juju run cp/leader");
  });

  test("blocks, and makes no new signing key, when the secret has gone", async () => {
    const secrets = cp.state.secrets.filter(({ label }) => label !== "cluster");
    const { state, restarts } = await cp.fire(on.configChanged(), { secrets });
    expect([state.secrets, restarts]).toEqual([secrets, []]);
    expect(cp.status).toMatch(/^blocked: The cluster secret is missing/);
    await recover();
  });

  test("refuses a request for a user of its own, and serves the rest", async () => {
    const { endpoint, remoteUnits } = workers(0, 1);
    const admin = { kubelet_user: "admin", auth_group: "system:masters" };
    cp.relate({ endpoint, remoteUnits: { ...remoteUnits, "w/2": admin } });
    await cp.configure({ "admin-applications": "w" });
    expect(Object.keys(JSON.parse(cp.relation(endpoint).localUnitData.creds))).toEqual([
      "system:node:w0",
      "system:node:w1",
    ]);
    expect(cp.status).toBe("active: Ready. Refused w/2: user admin is reserved");
  });

  test("as a dying leader deletes nothing, where a living one would", async () => {
    const before = stage.daemons.tokens;
    cp.relate(workers(0));
    const living = cp.state;
    const { requests } = await cp.fire(on.updateStatus(), { dying: true });
    expect(
      requests.filter(
        ({ method, url }) => method !== "GET" && !/(\/maintenance\/status|\/kv\/range|\?dryRun=All)$/.test(url),
      ),
    ).toEqual([]);
    expect(stage.daemons.tokens).toEqual(before);

    await cp.fire(on.updateStatus(), { ...living, dying: false });
    expect(stage.daemons.tokens).toEqual(before.filter(({ owner }) => owner !== "w/1"));
  });

  test("holds a new minor version for the upgrade action, which moves the API server first", async () => {
    const refreshed = ({ commands }) => commands.flatMap(([, verb, name]) => (verb === "refresh" ? name : []));
    expect(refreshed(await cp.configure({ channel: "1.34/stable" }))).toEqual([]);
    expect(cp.status).toBe("blocked: Needs manual upgrade from 1.35.0 to 1.34.3: juju run cp/0 upgrade");

    const [first, ...others] = refreshed(await cp.fire(on.action("upgrade")));
    expect([first, others.length, cp.status]).toEqual(["kube-apiserver", 6, "active: Ready"]);
  });

  test("leaves no daemon and no secret on the machine, and in the cluster touches only its own Node", async () => {
    const goalState = { units: { "cp/0": "dying", "cp/1": "active" } };
    const { requests } = await cp.fire(on.stop(), { relations: [], goalState });
    const changes = requests.filter(({ method }) => method !== "GET");
    expect(changes.map(({ method, url }) => `${method} ${new URL(url).pathname}`)).toEqual(
      ["PATCH", "DELETE"].map((method) => `${method} /api/v1/nodes/${cp.host.hostname()}`),
    );
    expect(SERVICES.filter((name) => cp.host.systemd.isActive(name) || cp.host.systemd.isEnabled(name))).toEqual([]);
    expect(SECRET_FILES.filter((path) => cp.host.disk.stat(path))).toEqual([]);
  });
});

test("a follower withdraws credentials while everything else is unready", async () => {
  const relations = [
    { ...workers(0), localUnitData: { creds: '{"system:node:w0": {}}', domain: "cluster.local" } },
    { endpoint: "tokens", remoteUnits: { "w/0": {} }, localUnitData: { tokens: '{"system:cos:w0": "stale"}' } },
  ];
  const cp = new Stage().unit(
    controlPlane,
    "cp/1",
    { relations, config: { "service-cidr": "nonsense" } },
    { snaps: {} },
  );
  const { state } = await cp.fire(on.updateStatus());
  expect(state.status.name).toBe("blocked");
  expect(state.relations.map(({ localUnitData }) => localUnitData)).toEqual([{ domain: "cluster.local" }, {}]);
  expect(state.secrets).toEqual([]);
});
