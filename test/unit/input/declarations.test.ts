import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { newKey } from "../../../src/pki/age.ts";
import { newAuthority } from "../pki/support.ts";
import { DECLARED, read, refusalOf } from "./declared.ts";

const { cert, key } = (await newAuthority()).root;
const KUBECONFIG = "clusters:\n- name: a\n  cluster: {server: https://a.test}\n";
const AUTHORIZATION = "apiVersion: a/v1\nkind: AuthorizationConfiguration\nauthorizers:";

/** By names: a value that is accepted, and one that is refused. Null stands for an input that refuses no word. */
const SAMPLES = Object.entries({
  "api-extra-args controller-manager-extra-args scheduler-extra-args kubelet-extra-args proxy-extra-args": [
    'v=2\n--k="a b"',
    "v 2",
  ],
  "extra-files": ["a.pem: |\n  b\n  c\n", "../a: b"],
  "admission-config": ["apiVersion: a/v1\nkind: AdmissionConfiguration\n", "/root/admission.yaml"],
  "authentication-config": ["apiVersion: a/v1\nkind: AuthenticationConfiguration\n", "jwt: []"],
  "authorization-config": [`${AUTHORIZATION}\n- type: Node\n- type: RBAC\n`, `${AUTHORIZATION}\n- type: Node\n`],
  "kubelet-extra-config proxy-extra-config scheduler-extra-config": ["a:\n  b: |\n    c\n    d\ne: [1]\n", "a"],
  "nginx-main-config nginx-events-config nginx-http-config": ["a: on\nb: 1 2\n", "a: b; c"],
  sysctl: ["vm.swappiness: 10\nnet.ipv4.tcp_rmem: 1 2 3\n", "vm.swappiness=10"],
  "audit-policy": ["kind: Policy\nrules:\n- level: None\n", "kind: Policy"],
  "audit-webhook-config authorization-webhook-config-file": [KUBECONFIG, "/root/kubeconfig"],
  "authn-webhook-ca ingress-default-ssl-certificate": [cert, key],
  "ingress-default-ssl-key": [key, cert],
  "authn-webhook-endpoint gateway-api-source cis-benchmark.config cis-benchmark.release": [
    "https://a.test/b",
    "a.test/b",
  ],
  "ca-lifetime certificate-lifetime token-grace-period user-create.lifetime get-kubeconfig.lifetime": ["90d", "90"],
  "drain-timeout drain.timeout backup_interval": ["15m", "soon"],
  "extra_sans loadbalancer-ips": ["a.test\n10.0.0.9", "a.test:443"],
  "ha-cluster-dns": ["a.test\nb.test", "10.0.0.9"],
  "ha-cluster-vip": ["10.0.0.9\nfd00::9", "a.test"],
  "service-cidr ingress-proxy-real-ip-cidr": ["10.1.0.0/16\nfd98::/112", "10.1.0.0/33"],
  "admin-applications": ["aws-cloud-provider\ngpu", "gpu/0"],
  "allowed-names": ["gpu/3=10.0.0.9\nprometheus=reader", "gpu"],
  "reserved-labels": ["gpu:node-role.kubernetes.io/gpu=\nweb:a.k8s.io/b", "node-role.kubernetes.io/gpu"],
  "gateway-namespaces": ["edge:web\nedge:shop", "edge:kube-system"],
  labels: ["a=b\nc.test/d=", "a"],
  "taints register-with-taints": ["a=b:NoSchedule\nc:NoExecute", "a=b"],
  channel: ["1.34/edge", "1.34/sturdy"],
  "rollout-batch": ["25%", "half"],
  "allow-privileged": ["true", "maybe"],
  "authorization-mode": ["Node\nRBAC", "RABC"],
  "default-cni default-storage dns_domain ignore-kube-system-pods nagios_context nagios_servicegroups": ["a-b", "a*"],
  "dns-provider cis-benchmark.apply": ["none", "all"],
  "gateway-image image-registry nginx-image": ["r.test:5000/a", "https://r.test"],
  "snapshot_count compact.revision": ["1042", "many"],
  tls_cipher_suites: ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256\nTLS_RSA_WITH_AES_128_CBC_SHA", "AES128-SHA"],
  "backup_directory snapshot.target restore.target": ["/srv/a b", "srv"],
  "restore.name delete-backup.name user-create.name user-delete.name": ["a.tar.gz", "../a"],
  "namespace-create.name namespace-delete.name": ["team-a", "Team A"],
  "apply-manifest.json": ['{\n"kind": "List"\n}', "kind: List"],
  "rotate-ca.stop-after": ["trust", "drop"],
  "restore.recovery-key": [newKey((length) => Buffer.alloc(length)), "hunter2"],
  "restore.from": ["latest", null],
  "rotate-tokens.unit": ["w/3", "w"],
  "snapshot.keys-version": ["v2", "v4"],
  "enable-nvidia-plugin": ["false", null],
  snapd_refresh: ["fri,23:00", null],
  "user-create.groups": ["dev\nops", null],
  "port management_port metrics_port heartbeat_interval election_timeout backup_keep proxy_read_timeout": [443, 0],
}).flatMap(([names, samples]) => names.split(" ").map((name) => [name, samples]));

/** These reach a daemon as the operator wrote them. */
const WRITTEN_OUT = /^(audit-|authorization-webhook-config-file|ingress-default-ssl)/;

const HUGE = "a".repeat((16 << 20) + 1);

const samples = new Map(SAMPLES);
const parsed = DECLARED.filter(({ input }) => input.type !== "boolean");
const texts = parsed.filter(({ input }) => input.type === "string");
const fromWindows = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}\r\n`;

test("every option and parameter but a switch has its samples", () => {
  expect([...new Set(parsed.map(({ name }) => name))].sort()).toEqual([...samples.keys()].sort());
});

test.each(parsed)("$charm $name takes its default and its sample, and explains a refusal", ({ name, input }) => {
  const [good, bad] = samples.get(name);
  for (const raw of [good, input.default ?? good]) expect(refusalOf(() => input.read(raw))).toBeUndefined();
  if (bad === null) return;
  const { message } = refusalOf(() => input.read(bad));
  expect(message).toMatch(/such as|is not \S+(, \S+)* or \S+$|\d to \d|between|: close its quotes|To take no/);
  expect(message).not.toContain(key.split("\n")[1].slice(0, 20));
});

describe.each(texts)("$charm $name", ({ name, input }) => {
  const [good] = samples.get(name);

  test("reads the same when padded, indented or saved on Windows", () => {
    if (WRITTEN_OUT.test(name)) {
      const text = good.replaceAll("\n", "\r\n");
      expect(input.read(text)).toBe(text);
      expect(input.read(fromWindows(good))).toContain(text);
      return;
    }
    const read = (text) => (name === "rollout-batch" ? input.read(text)(40) : input.read(text));
    for (const text of [good, input.default ?? good]) {
      const indented = name === "apply-manifest.json" ? text : text.replace(/^/gm, "  ");
      for (const typed of [`\n${indented} \n`, fromWindows(text)]) expect(read(typed)).toEqual(read(text));
    }
  });

  test("refuses too much text, and UTF-16", () => {
    expect(() => input.read(HUGE)).toThrow(/^it has \d+ characters, and the limit is \d+$/);
    expect(() => input.read(Buffer.from(good, "utf16le").toString())).toThrow("save that as UTF-8");
  });
});

/** One of each name, since the charms share most. */
const distinct = [...new Map(texts.map((each) => [each.name, each])).values()];

/** A bug would show as a TypeError or the like, or as a library's own message. */
function expectAcceptedOrExplained(input, text) {
  const error = refusalOf(() => input.read(text));
  if (!error) return;
  expect(error.cause.constructor).toBe(Error);
  expect(error.message).toMatch(/^(?=.{10,301}$).*\b(is|has|have|holds|needs|names|removes|cannot|starts)\b/su);
}

test.each(distinct)("$charm $name: a mangled value is accepted or explained", ({ name, input }) => {
  const [good] = samples.get(name);
  const noise = fc.string({
    maxLength: 4,
    unit: fc.constantFrom(..."09aZé\"'`\\$%&*!#=:;,./-_[]{}<>|?@ \t\n", "<<: "),
  });
  const mangled = fc
    .tuple(fc.nat(good.length), fc.nat(3), noise)
    .map(([at, cut, added]) => good.slice(0, at) + added + good.slice(at + cut));
  fc.assert(
    fc.property(mangled, (text) => expectAcceptedOrExplained(input, text)),
    { seed: 1, numRuns: 30 },
  );
});

test("long runs of one character are accepted or explained", () => {
  for (const { input } of distinct) {
    for (const run of [" ", "/", "1"]) expectAcceptedOrExplained(input, `a='${run.repeat(16_000)}"`);
  }
});

test("a long offending part is cut short, and the example stays", () => {
  expect(() => read("labels", "a".repeat(5000))).toThrow(/^"a{99}…a+" is not a label \(such as \S+\)$/);
});
