import { createPrivateKey } from "node:crypto";
import { expect, test } from "vitest";
import { newAuthority } from "../pki/support.ts";
import { read, refusalOf } from "./declared.ts";

const { cert, key } = (await newAuthority()).root;
const SUITE = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256";
const indent = (text) => text.replace(/^(?=.)/gm, "    ");
const wrapped = (text) => Buffer.from(text).toString("base64").replace(/.{76}/g, "$&\r\n");

test.each([
  ["extra_sans", " A.test,  10.0.0.9\r\n*.B.test,", ["a.test", "10.0.0.9", "*.b.test"]],
  ["ha-cluster-vip", "[FD00:0000:0:0:0:0:0:0009]", ["fd00::9"]],
  ["service-cidr", "[FD98:0::]/112", [{ network: "fd98::", prefix: 112 }]],
  ["ingress-proxy-real-ip-cidr", "[FD00::1] [fd00::]/64\n10.0.0.1/8", "FD00::1,fd00::/64,10.0.0.1/8"],
  ["labels", "Disk=SSD,\nzone- ", { Disk: "SSD", zone: null }],
  ["taints", "Gpu=A:noschedule", [{ key: "Gpu", value: "A", effect: "NoSchedule" }]],
  ["authorization-mode", "node, rbac node", ["Node", "RBAC"]],
  ["allow-privileged", "True", "true"],
  ["dns-provider", "Auto", "core-dns"],
  ["default-storage", "AUTO", "auto"],
  ["nginx-image", "Auto", undefined],
  ["dns_domain", "Cluster.Local.", "cluster.local"],
  ["image-registry", "r.test/k8s//", "r.test/k8s"],
  ["channel", "AUTO", undefined],
  ["tls_cipher_suites", SUITE.toLowerCase(), [SUITE]],
  ["snapd_refresh", "Mon, 10:00,, Fri,15:00", "mon,10:00,,fri,15:00"],
  ["nagios_servicegroups", "a,\nb\nc", "a,b,c"],
  ["token-grace-period", "1 Hour 30 mins", 5_400_000],
  ["cis-benchmark.apply", "Reset", "reset"],
  ["cis-benchmark.release", "Upstream", "upstream"],
  ["rotate-ca.stop-after", "TRUST", "trust"],
  ["snapshot.keys-version", "V3", "v3"],
  ["user-create.groups", "dev, site ops\r\ndev,", ["dev", "site ops"]],
  ["sysctl", "vm.swappiness: 60\nkernel/a: 0755\nvm.swappiness: 10", { "vm.swappiness": "10", "kernel/a": "0755" }],
  ["nginx-http-config", '{"Gzip": "on", "a": null}', [{ set: ["gzip", "on"] }, { remove: "a" }]],
])("%s=%j is %j", (name, text, value) => {
  expect(read(name, text)).toEqual(value);
});

test.each([
  ["loadbalancer-ips", "a.test https://b.test", '"https://b.test" is not an IP address or a host name: leave out the'],
  ["ha-cluster-vip", "[fd00::9]:6443", "leave out the scheme and the port (such as 10.0.0.9"],
  ["image-registry", "https://r.test", "leave out the scheme"],
  ["labels", "a=b c..test/d=e", '"c..test/d=e" is not a label'],
  ["sysctl", 'vm.a: "1\\nkernel.b = 2"', '"vm.a" is not a parameter with one value'],
  ["sysctl", "__proto__: 1", '"__proto__" is not a parameter'],
  ["token-grace-period", "5ms", "is not a duration"],
  ["token-grace-period", `${"9".repeat(20)}d`, "is too long a duration"],
  ["snapshot.target", "/a\nb", '"/a b" is not an absolute path'],
])("%s=%j is refused", (name, text, reason) => {
  expect(() => read(name, text)).toThrow(reason);
});

test.each([
  ["image-registry", "https://me:hunter2@r.test"],
  ["nginx-image", "https://me:hunter2@r.test/a"],
  ["loadbalancer-ips", "https://me:hunter2@a.test"],
  ["authn-webhook-endpoint", "me:hunter2@a.test"],
  ["cis-benchmark.config", "ftp://me:hunter2@a.test"],
  ["api-extra-args", "–secret=hunter2"],
  ["audit-webhook-config", "token: hunter2\n b: ["],
  ["apply-manifest.json", '{"password": "hunter2"'],
])("the refusal of %s=%j keeps the password out", (name, text) => {
  expect(refusalOf(() => read(name, text)).message).not.toContain("hunter2");
});

test.each([
  ["text", (pem) => pem],
  ["indented", indent],
  ["in lines that end in CR", (pem) => pem.replace(/\n(?=.)/gs, "\r").replaceAll("\r\r", "\r")],
  ["behind a byte-order mark", (pem) => `\uFEFF${pem}`],
  ["base64 in lines", wrapped],
  ["the base64 of a file with a byte-order mark", (pem) => wrapped(`\uFEFF${pem}`)],
])("PEM may be %s", (_, spell) => {
  expect(read("ingress-default-ssl-certificate", spell(cert))).toBe(cert);
  expect(read("ingress-default-ssl-key", spell(key))).toBe(key);
  expect(read("authn-webhook-ca", spell(`${cert}\n${cert}`))).toEqual(Array(2).fill(`${cert.trim()}\n`));
});

test("the text that OpenSSL puts before a certificate stays", () => {
  const described = `Certificate:\n    Data:\n        Validity\n${cert}`;
  expect(read("ingress-default-ssl-certificate", described)).toBe(described);
});

test("PEM that is cut short, damaged or under a passphrase is refused", () => {
  const locked = createPrivateKey(key).export({ format: "pem", type: "pkcs8", cipher: "aes-128-cbc", passphrase: "a" });
  expect(() => read("ingress-default-ssl-key", locked)).toThrow("it has a passphrase");
  expect(() => read("authn-webhook-ca", cert + cert.slice(0, 200))).toThrow("one certificate is damaged");
  expect(() => read("authn-webhook-ca", cert + cert.replace(/\n.*/, ""))).toThrow("certificate 2 is damaged");
});
