import { beforeAll, describe, expect, test } from "vitest";
import { readFlags, readSettings, readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { namesAskedIn } from "../support/world/certificates.ts";
import { asFromPython, Stage } from "./stage.ts";

const stage = new Stage();
const units = {};
beforeAll(async () => {
  units.cp = await stage.controlPlane();
  units.w = await stage.worker(units.cp, "w/0");
});

const API = "kube-apiserver";
const MANAGER = "kube-controller-manager";
const WEBHOOK = "cdk.master.auth-webhook.service";
const KUBECONFIG = "{clusters: [{cluster: {server: 'https://hook.example.test'}}]}";

const daemonsOf = ({ restarts }) => restarts.map((unit) => unit.replace(/^snap\.|\.daemon\.service$/g, ""));
const flag = (daemon, name) => (unit) => readFlags(unit.host, daemon)[name];
const fileOf = (daemon, name) => (unit) => unit.host.disk.read(flag(daemon, name)(unit) ?? "/none");
const setting = (daemon, name) => (unit) => readYaml(unit.host, flag(daemon, "config")(unit))[name];
const published = (endpoint, key) => (unit) => unit.relation(endpoint).localUnitData[key];
const askedBy = (unit) => namesAskedIn(unit.relation("certificates").localUnitData);
const upstream = ({ host }) => readSettings(host, "token-webhook").upstream;
const label =
  (key) =>
  ({ host }) =>
    stage.daemons.objects.get(`/api/v1/nodes/${host.hostname()}`).metadata.labels[key];

const OF_BOTH = [
  [{ "kubelet-extra-args": "v=3" }, flag("kubelet", "v"), "3", ["kubelet"]],
  [{ "kubelet-extra-config": "{maxPods: 7}" }, setting("kubelet", "maxPods"), 7, ["kubelet"]],
  [{ "proxy-extra-args": "v=3" }, flag("kube-proxy", "v"), "3", ["kube-proxy"]],
  [{ "proxy-extra-config": "mode: ipvs" }, setting("kube-proxy", "mode"), "ipvs", ["kube-proxy"]],
  [{ labels: "tier=web" }, label("tier"), "web", []],
  [
    { sysctl: "{vm.swappiness: 7}" },
    ({ host }) => host.disk.read("/etc/sysctl.d/50-kubernetes-charm.conf").includes("swappiness = 7"),
    true,
    [],
  ],
];

const OF_CONTROL_PLANE = [
  [{ "allow-privileged": "False" }, flag(API, "allow-privileged"), "false", [API]],
  [
    { "api-extra-args": "enable-admission-plugins=A" },
    flag(API, "enable-admission-plugins"),
    "NodeRestriction,A",
    [API],
  ],
  [{ "audit-policy": "rules: [{level: None}]" }, fileOf(API, "audit-policy-file"), "rules: [{level: None}]", [API]],
  [{ "audit-policy": "" }, flag(API, "audit-policy-file"), undefined, [API]],
  [{ "audit-webhook-config": KUBECONFIG }, fileOf(API, "audit-webhook-config-file"), KUBECONFIG, [API]],
  [{ "authn-webhook-endpoint": "https://a.test/x" }, upstream, { url: "https://a.test/x", trusted: [] }, [WEBHOOK]],
  [{ "authorization-mode": "rbac, node" }, flag(API, "authorization-mode"), "RBAC,Node", [API]],
  [
    { "authorization-mode": "Node,Webhook", "authorization-webhook-config-file": KUBECONFIG },
    fileOf(API, "authorization-webhook-config-file"),
    KUBECONFIG,
    [API],
  ],
  [{ "controller-manager-extra-args": "v=3" }, flag(MANAGER, "v"), "3", [MANAGER]],
  [{ "default-cni": "calico" }, published("kube-control", "default-cni"), '"calico"', []],
  [{ "image-registry": "r.test/k8s" }, published("container-runtime", "sandbox_image"), "r.test/k8s/pause:3.9", []],
  [
    { "register-with-taints": "a:NoExecute" },
    setting("kubelet", "registerWithTaints"),
    [{ key: "a", effect: "NoExecute" }],
    ["kubelet"],
  ],
  [{ "scheduler-extra-args": "v=3" }, flag("kube-scheduler", "v"), "3", ["kube-scheduler"]],
  [
    { "trust-shared-client-certificate": true },
    flag(API, "requestheader-allowed-names"),
    "system:kube-apiserver,client",
    [API],
  ],
];

describe.each([
  ["cp", [...OF_BOTH, ...OF_CONTROL_PLANE]],
  ["w", OF_BOTH],
])("an option of %s", (name, rows) => {
  test.each(rows)(
    "%j changes what it should, restarts nothing else, and can be undone",
    async (config, read, value, daemons) => {
      const unit = units[name];
      const before = read(unit);
      expect(before).not.toEqual(value);
      expect([daemonsOf(await unit.configure(config)), read(unit), unit.status]).toEqual([
        daemons,
        value,
        "active: Ready",
      ]);
      expect([daemonsOf(await unit.fire(on.configChanged(), { config: {} })), read(unit)]).toEqual([daemons, before]);
    },
  );
});

test.each(["cp", "w"])(
  "ignore-missing-cni lets %s run on, and restarts only what knew the pod network",
  async (name) => {
    const unit = units[name];
    const cni = unit.relation("cni");
    unit.unrelate("cni");
    await unit.fire();
    expect(unit.status).toMatch(/^blocked: Missing cni relation/);
    expect([daemonsOf(await unit.configure({ "ignore-missing-cni": true })), unit.status]).toEqual([
      ["kube-proxy"],
      "active: Ready",
    ]);
    unit.relate(cni);
    await unit.fire(on.configChanged(), { config: {} });
  },
);

describe("the control plane", () => {
  const reset = () => units.cp.fire(on.configChanged(), { config: {} });

  test.each([
    [{ "api-extra-args": 'k="a' }, "blocked: Invalid option api-extra-args: a double quote is never closed"],
    [{ "audit-policy": "kind: Policy" }, "blocked: Invalid option audit-policy: it has no list of rules"],
    [{ "authn-webhook-ca": "hello" }, "blocked: Invalid option authn-webhook-ca: it is not a certificate"],
    [{ "authn-webhook-endpoint": "a.test:443" }, "blocked: Invalid option authn-webhook-endpoint: it is not a URL"],
    [{ "authorization-mode": "Node,RABC" }, 'blocked: Invalid option authorization-mode: "RABC" is not Node, RBAC,'],
    [{ "authorization-mode": "Node,RBAC,Webhook" }, "blocked: Option authorization-mode has Webhook: set"],
    [{ "authorization-mode": "Webhook" }, "blocked: Option authorization-mode has Webhook: set"],
    [{ "authorization-webhook-config-file": KUBECONFIG }, "is unused without the Webhook mode"],
    [{ "kubelet-extra-config": "[1]" }, "blocked: Invalid option kubelet-extra-config: it is not a mapping"],
  ])("says why %j has no effect, and restarts nothing", async (config, status) => {
    expect((await units.cp.configure(config)).restarts).toEqual([]);
    expect(units.cp.status).toContain(status);
    await reset();
  });

  test.each([
    [{ extra_sans: "a.test" }, "a.test", []],
    [{ "ha-cluster-dns": "b.test" }, "b.test", []],
    [{ "ha-cluster-vip": "10.0.0.98" }, "10.0.0.98", []],
    [{ "loadbalancer-ips": "10.0.0.99" }, "10.0.0.99", []],
    [{ dns_domain: "k8s.test" }, "kubernetes.default.svc.k8s.test", ["kubelet"]],
  ])("asks for a certificate for %j, and restarts its servers only when that comes", async (config, name, daemons) => {
    const { cp } = units;
    expect(daemonsOf(await cp.configure(config))).toEqual(daemons);
    expect(await askedBy(cp)).toContain(name);
    await reset();
    await stage.certify(cp);
  });

  test("authn-webhook-ca reaches the webhook, and restarts nothing else", async () => {
    const ca = units.cp.host.disk.read("/root/cdk/ca.crt");
    await units.cp.configure({ "authn-webhook-endpoint": "https://a.test/x" });
    expect(daemonsOf(await units.cp.configure({ "authn-webhook-ca": btoa(ca) }))).toEqual([WEBHOOK]);
    expect(upstream(units.cp).trusted).toEqual([ca]);
    await reset();
  });

  test.each(["ceph-client", "keystone-credentials", "openstack"])("says that %s is retired", async (endpoint) => {
    units.cp.relate({ endpoint });
    expect((await units.cp.fire()).restarts).toEqual([]);
    expect(units.cp.status).toMatch(`blocked: The ${endpoint} relation is retired`);
    units.cp.unrelate(endpoint);
  });

  test("has Pacemaker move the address away while its API server cannot run, and leaves it alone otherwise", async () => {
    const { cp } = units;
    const asked = [];
    cp.host.disk.write("/usr/sbin/crm", "");
    cp.host.onCommand("crm", (args) => void asked.push(args.at(-1)));
    cp.relate({ endpoint: "ha", remoteUnits: { "hacluster/0": { clustered: "yes" } } });
    await cp.fire();
    let isBroken = true;
    cp.host.onCommand("systemctl", ([verb], { next }) => (isBroken && /start$/.test(verb) ? "" : next()));
    cp.host.systemd.stop("snap.kube-apiserver.daemon");
    await cp.fire();
    await cp.fire();
    expect(asked).toEqual(["standby"]);
    isBroken = false;
    await cp.fire();
    expect(asked).toEqual(["standby", "online"]);
    cp.unrelate("ha");
  });

  test("hands nodes to an external cloud provider, on AWS under their qualified names", async () => {
    const { cp, w } = units;
    const passFacts = () => w.relate({ endpoint: "kube-control", remoteUnits: { "cp/0": asFromPython(cp) } });
    cp.relate({ endpoint: "external-cloud-provider" });
    expect(daemonsOf(await cp.fire())).toEqual([MANAGER, "kubelet"]);
    passFacts();
    expect(daemonsOf(await w.fire())).toEqual(["kubelet"]);
    expect([flag(MANAGER, "cloud-provider")(cp), flag("kubelet", "cloud-provider")(w)]).toEqual([
      "external",
      "external",
    ]);

    w.host.disk.write("/sys/devices/virtual/dmi/id/sys_vendor", "Amazon EC2\n");
    w.host.disk.remove("/var/lib/charm-state/machine/qualified-name.json");
    w.host.onCommand("hostname", () => "Host-3.ec2.internal\n");
    await w.fire();
    const request = { ...w.relation("kube-control").localUnitData, schema_vers: "[0,3]" };
    cp.relate({ endpoint: "kube-control", remoteUnits: { "w/0": request } });
    await cp.fire();
    passFacts();
    await stage.certify(w);
    expect(stage.daemons.objects.get("/api/v1/nodes/host-3.ec2.internal").metadata.labels["juju.io/cloud"]).toBe("ec2");
    expect(await askedBy(w)).toEqual(expect.arrayContaining(["host-3", "host-3.ec2.internal"]));

    w.host.onCommand("hostname", () => "host-3\n");
    expect((await w.fire()).restarts).toEqual([]);
  });

  test("service-cidr can be widened and given a second family, and nothing else", async () => {
    const { cp } = units;
    const ranges = () =>
      [...stage.daemons.objects.values()].flatMap(({ kind, spec }) => (kind === "ServiceCIDR" ? spec.cidrs : []));
    expect(daemonsOf(await cp.configure({ "service-cidr": "10.152.182.0/23" }))).toEqual([MANAGER]);
    expect([cp.status, ranges(), published("cni", "service-cidr")(cp)]).toEqual([
      "active: Ready",
      ["10.152.182.0/23"],
      "10.152.182.0/23",
    ]);
    expect(await askedBy(cp)).toContain("10.152.183.1");

    for (const cidr of ["10.152.183.0/25", "10.152.183.0/24", "10.9.0.0/16", "fd98::/112,10.152.182.0/23"]) {
      expect((await cp.configure({ "service-cidr": cidr })).restarts).toEqual([]);
      expect(cp.status).toBe("blocked: Option service-cidr can only be widened: set it back to 10.152.182.0/23");
    }

    await cp.configure({ "service-cidr": "10.152.182.0/23,fd98::/112" });
    expect(flag(API, "service-cluster-ip-range")(cp)).toBe("10.152.183.0/24,fd98::/112");
    expect(await askedBy(cp)).toEqual(expect.arrayContaining(["10.152.183.1", "fd98::1"]));
  });
});
