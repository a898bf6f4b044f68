/** A setting takes effect, and whatever relies on it follows, or it is refused by name before anything restarts. */
import { X509Certificate } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { configuredArguments } from "../../src/kubernetes/component.ts";
import { nodeJobs } from "../../src/kubernetes/monitoring/jobs.ts";
import { joinHostPort } from "../../src/net/url.ts";
import { readFlags, readSettings, readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const stage = new Stage();
const units = {};
beforeAll(async () => {
  units.cp = await stage.controlPlane();
  units.w = await stage.worker(units.cp, "w/0");
  for (const { host } of Object.values(units)) host.disk.write("/etc/other-ca.pem", "another root\n");
});

const [API, MANAGER] = ["kube-apiserver", "kube-controller-manager"];
const FILES = "/root/cdk/files";
const document = (kind, rest) => stringify({ apiVersion: "apiserver.config.k8s.io/v1", kind, ...rest });
const AUTHORIZATION = document("AuthorizationConfiguration", { authorizers: [{ type: "Node" }, { type: "RBAC" }] });
const OIDC = document("AuthenticationConfiguration", { jwt: [{ issuer: { url: "https://id.test" } }] });
const ANONYMOUS = document("AuthenticationConfiguration", { anonymous: { enabled: true } });

const daemonsOf = ({ restarts }) => restarts.map((unit) => unit.replace(/^snap\.|\.daemon\.service$/g, ""));
const configOf = ({ host }, daemon) => readYaml(host, readFlags(host, daemon).config);

/** Sets options, checks, and takes them back. */
async function withOptions(name, config, check) {
  const unit = units[name];
  try {
    await check(unit, await unit.configure(config));
  } finally {
    await unit.fire(on.configChanged(), { config: {} });
  }
  expect(unit.status).toBe("active: Ready");
}

const REFUSED = {
  "w kubelet-extra-args": `
    hostname-override=other kubeconfig=/k config=/c config-dir=/d bootstrap-kubeconfig=/b address=127.0.0.1 node-ip=10.9.9.9
    register-node=false enable-server=false rotate-certificates rotate-server-certificates=true tls-cert-file=/c
    tls-private-key-file=/k client-ca-file=/etc/other-ca.pem client-ca-file= authentication-token-webhook=false`,
  "w proxy-extra-args": `
    hostname-override=other kubeconfig=/k config=/c master=https://a cleanup init-only write-config-to=/c
    conntrack-min=many masquerade-all=yes feature-gates=A`,
  "cp api-extra-args": `
    secure-port=7443 bind-address=127.0.0.1 service-cluster-ip-range=10.9.0.0/24 tls-cert-file=/c etcd-servers=https://a:1
    etcd-cafile=/c authentication-token-webhook-config-file=/w service-account-signing-key-file=/k
    service-account-signing-endpoint=/s kubelet-client-key=/k proxy-client-cert-file=/c requestheader-allowed-names=front
    requestheader-username-headers=X-User kubelet-certificate-authority=/etc/other-ca.pem`,
  "cp controller-manager-extra-args": `
    kubeconfig=/k master=https://a authentication-kubeconfig=/k tls-cert-file=/c root-ca-file=/etc/other-ca.pem
    service-account-private-key-file=/k service-cluster-ip-range=10.9.0.0/24 use-service-account-credentials=false`,
  "cp scheduler-extra-args": "kubeconfig=/k master=https://a authorization-kubeconfig=/k kube-api-qps=fast",
};
const refusedFlags = Object.entries(REFUSED).flatMap(([where, flags]) =>
  flags.match(/\S+/g).map((flag) => [...where.split(" "), flag, flag.split("=")[0], {}]),
);

test.each([
  ...refusedFlags,
  ["w", "kubelet-extra-config", "{serverTLSBootstrap: true}", "serverTLSBootstrap", {}],
  ["w", "kubelet-extra-config", "{authentication: null}", "authentication.x509.clientCAFile", {}],
  ["w", "kubelet-extra-config", "{max-pods: 5}", "max-pods: kubelet has no such key, but has maxPods", {}],
  ["w", "proxy-extra-config", "{clientConnection: {kubeconfig: /k}}", "clientConnection.kubeconfig", {}],
  ["w", "proxy-extra-config", "{proxyMode: ipvs}", "proxyMode", {}],
  ["cp", "scheduler-extra-args", "config=/etc/own.yaml kube-api-qps=9", "config", {}],
  ["cp", "api-extra-args", "oidc-client-id=k", "oidc-client-id", { "authentication-config": OIDC }],
  ["cp", "api-extra-args", "anonymous-auth=true", "anonymous-auth", { "authentication-config": ANONYMOUS }],
  ["cp", "api-extra-args", "authorization-mode=RBAC", "authorization-mode", { "authorization-config": AUTHORIZATION }],
  [
    "cp",
    "api-extra-args",
    "authorization-config=/a",
    "authorization-config",
    { "authorization-config": AUTHORIZATION },
  ],
])("%s %s=%s is refused", (name, option, value, refused, others) =>
  withOptions(name, { [option]: value, ...others }, (unit, { restarts }) => {
    expect([unit.status, restarts]).toEqual([
      expect.stringContaining(`blocked: Option ${option} cannot set ${refused}`),
      [],
    ]);
  }),
);

test("a file that was copied from a node, with the charm's own values, is accepted", () => {
  const copy = units.w.host.disk.read("/root/cdk/kubelet/config.yaml");
  return withOptions("w", { "kubelet-extra-config": copy, "proxy-extra-args": "hostname-override=host-3" }, (unit) => {
    expect(unit.status).toBe("active: Ready");
  });
});

test("a kubelet can be allowed cgroup v1, which it refuses from Kubernetes 1.35", () =>
  withOptions("w", { "kubelet-extra-config": "failCgroupV1: false" }, (unit) => {
    expect([unit.status, configOf(unit, "kubelet").failCgroupV1]).toEqual(["active: Ready", false]);
  }));

test("flags that kube-proxy and the scheduler would ignore go into their files", async () => {
  const flags =
    "--proxy-mode nftables --masquerade-all --conntrack-min 7 --feature-gates A=true --nodeport-addresses primary";
  await withOptions("w", { "proxy-extra-args": flags }, (unit) => {
    expect(configOf(unit, "kube-proxy")).toMatchObject({
      mode: "nftables",
      nftables: { masqueradeAll: true },
      conntrack: { min: 7 },
      featureGates: { A: true },
      nodePortAddresses: ["primary"],
    });
  });
  const config = { "scheduler-extra-args": "kube-api-qps=7.5 profiling", "scheduler-extra-config": "parallelism: 4" };
  await withOptions("cp", config, (unit) => {
    const expected = { clientConnection: { qps: 7.5 }, enableProfiling: true, parallelism: 4 };
    expect(configOf(unit, "kube-scheduler")).toMatchObject(expected);
  });
});

test.each([
  [{}, ["127.0.0.1:10249", "127.0.0.1:10250"]],
  [
    { "proxy-extra-args": "metrics-bind-address=0.0.0.0:10349", "kubelet-extra-args": "port=10260" },
    ["127.0.0.1:10349", "127.0.0.1:10260"],
  ],
  [
    { "proxy-extra-args": "metrics-port=9", "kubelet-extra-config": "{address: 10.0.0.3, port: 8}" },
    ["127.0.0.1:9", "10.0.0.3:8"],
  ],
])("with %j, monitoring scrapes %j", (config, targets) =>
  withOptions("w", config, ({ host }) => {
    const jobs = nodeJobs(host, { cluster: "c", node: "n", credentials: {} });
    expect([...new Set(jobs.map(({ target }) => joinHostPort(target)))]).toEqual(targets);
  }),
);

test.each([
  [{ "api-extra-args": "authorization-config=/etc/other-ca.pem" }, API, "authorization-mode"],
  [{ "authorization-config": AUTHORIZATION }, API, "authorization-mode"],
  [{ "authentication-config": ANONYMOUS }, API, "anonymous-auth"],
  [
    { "api-extra-args": `authentication-config=${FILES}/a`, "extra-files": stringify({ a: ANONYMOUS }) },
    API,
    "anonymous-auth",
  ],
  [{ "api-extra-args": "admission-control=NodeRestriction" }, API, "enable-admission-plugins"],
  [
    { "controller-manager-extra-args": "cluster-signing-cert-file=/c cluster-signing-key-file=/k" },
    MANAGER,
    "cluster-signing-kube-apiserver-client-key-file",
  ],
])("with %j the charm drops its own flag", (config, daemon, flag) => {
  expect(readFlags(units.cp.host, daemon)).toHaveProperty(flag);
  return withOptions("cp", config, ({ host, status }) => {
    expect([status, flag in readFlags(host, daemon)]).toEqual(["active: Ready", false]);
  });
});

test("the operator's issuer and client CA come on top of the charm's, so that nobody is locked out", () =>
  withOptions(
    "cp",
    { "api-extra-args": "service-account-issuer=https://id.test client-ca-file=/etc/other-ca.pem" },
    ({ host }) => {
      const issuers = configuredArguments(host, API).filter(([flag]) => flag === "service-account-issuer");
      expect(issuers.map(([, url]) => url)).toEqual(["https://id.test", "https://kubernetes.default.svc"]);
      const roots = host.disk.read(readFlags(host, API)["client-ca-file"]);
      for (const path of ["/root/cdk/ca.crt", "/root/cdk/client-signer.crt", "/etc/other-ca.pem"])
        expect(roots).toContain(host.disk.read(path));
    },
  ));

test("only the API server trusts the CA that signs approved requests", () => {
  const { host } = units.cp;
  const signer = host.disk.read(readFlags(host, MANAGER)["cluster-signing-kube-apiserver-client-cert-file"]);
  expect(new X509Certificate(signer).ca).toBe(true);
  const others = [
    readFlags(host, API)["requestheader-client-ca-file"],
    configOf(units.cp, "kubelet").authentication.x509.clientCAFile,
  ];
  for (const path of others) expect(host.disk.read(path)).not.toContain(signer);
});

test.each([
  ["1.5m", 120],
  ["1m30s", 120],
  ["1500ms", 32],
  ["0", 30],
])("shutdown-delay-duration=%s gives systemd %i s", (delay, seconds) =>
  withOptions("cp", { "api-extra-args": `shutdown-delay-duration=${delay}` }, ({ host }) => {
    const dropIns = Object.values(host.disk.snapshot("/etc/systemd/system/snap.kube-apiserver.daemon.service.d"));
    expect(dropIns.join()).toContain(`TimeoutStopSec=${seconds}\n`);
  }),
);

describe("extra-files", () => {
  const files = (texts) => ({ "extra-files": stringify(texts) });
  const onDisk = ({ host }) => host.disk.snapshot(FILES);

  test("restart only the daemon that names them, at any depth, and go when they leave the option", async () => {
    const admission = document("AdmissionConfiguration", { plugins: [{ path: `${FILES}/outer.yaml` }] });
    const texts = { "outer.yaml": `kubeConfigFile: ${FILES}/inner\n`, inner: "a\n", spare: "b\n" };
    await withOptions("cp", { "admission-config": admission, ...files(texts) }, async (unit, hook) => {
      expect([daemonsOf(hook), Object.values(onDisk(unit)).sort()]).toEqual([[API], Object.values(texts).sort()]);
      expect(unit.host.disk.stat(`${FILES}/inner`).mode).toBe(0o600);
      expect(daemonsOf(await unit.configure(files({ ...texts, spare: "c\n" })))).toEqual([]);
      expect(daemonsOf(await unit.configure(files({ ...texts, inner: "c\n" })))).toEqual([API]);
    });
    expect(onDisk(units.cp)).toEqual({});
  });

  test("one that is still named stays when it leaves the option, and the status says so", () =>
    withOptions("w", { "kubelet-extra-args": `resolv-conf=${FILES}/dns`, ...files({ dns: "a\n" }) }, async (unit) => {
      const { restarts } = await unit.configure({ "extra-files": "" });
      expect([restarts, onDisk(unit)]).toEqual([[], { [`${FILES}/dns`]: "a\n" }]);
      expect(unit.status).toBe(`blocked: kubelet is given ${FILES}/dns, which is not in extra-files: add it there`);
    }));

  test("two daemons do not share one", () => {
    const flag = `tls-sni-cert-key=${FILES}/a`;
    return withOptions("cp", { "api-extra-args": flag, "scheduler-extra-args": flag, ...files({ a: "a" }) }, (unit) => {
      expect(unit.status).toMatch(/^blocked: kube-scheduler is given .*which is kube-apiserver's/);
    });
  });
});

describe("known_tokens.csv", () => {
  const PATH = "/root/cdk/known_tokens.csv";
  async function read(text) {
    units.cp.host.disk.write(PATH, text);
    await units.cp.fire();
    const [status, { staticTokens }] = [units.cp.status, readSettings(units.cp.host, "token-webhook")];
    units.cp.host.disk.remove(PATH);
    return { status, staticTokens };
  }
  const ANN = { token: "t1", user: { username: "Lee, Ann", uid: "7", groups: ["dev", "site ops"] } };
  const BOB = { token: "t2", user: { username: "bob", uid: "8", groups: [] } };

  test.each([
    't1,"Lee, Ann",7,"dev,site ops"\nt2,bob,8\n',
    '\uFEFF"t1","Lee, Ann","7","dev, site ops"\r\n\r\n,,,\r\n"t2","bob","8",""',
    "sep=;\rToken;User;UID;Groups\rt1;Lee, Ann;7;dev,site ops;;\r;;;\rt2;bob;8;;;\r",
    "# old\nt1\tLee, Ann\t7\tdev,site ops\n t2 \t bob \t 8\n",
  ])("%j has two users", async (text) => {
    expect(await read(text)).toEqual({ status: "active: Ready", staticTokens: [ANN, BOB] });
  });

  test("rows that cannot be read are named, and not quoted", async () => {
    const { status, staticTokens } = await read(
      's3cret,ann\nt2,bob,8\n"s3cret,ann,7\ns3cret,ann,7,dev,ops\ns3cret,Jos\uFFFD,9\n',
    );
    expect([status, staticTokens]).toEqual([expect.stringMatching(/^blocked: Cannot read line 1, 3, 4, 5 of/), [BOB]]);
    expect(status).not.toContain("s3cret");
  });
});
