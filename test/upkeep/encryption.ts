import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  create,
  eventually,
  inactiveUnits,
  juju,
  kubectl,
  labctl,
  onUnit,
  runAction,
  units,
} from "../cluster/support/lab.ts";

const CONTROL_PLANE = "kubernetes-control-plane";
const LEADER = `${CONTROL_PLANE}/leader`;
const PROBE = "/registry/secrets/default/sealed";
const VALUE = `plain-${randomUUID()}`;

/** Every Secret as etcd holds it, by key, asked with the API server's own credentials. */
async function inEtcd(): Promise<Record<string, string>> {
  const [, member] = Object.entries(await units()).find(([name]) => name.startsWith("etcd/"));
  const tls = "--cacert client-ca.pem --cert client-cert.pem --key client-key.pem";
  const query = JSON.stringify({ key: btoa("/registry/secrets/"), range_end: btoa("/registry/secrets0") });
  const url = `https://${member["public-address"]}:2379/v3/kv/range`;
  const { kvs } = JSON.parse(await onUnit(LEADER, `cd /root/cdk/etcd; curl -sS ${tls} -d '${query}' ${url}`));
  return Object.fromEntries(kvs.map(({ key, value }) => [atob(key), atob(value)]));
}

/** Waits until the charm says that it is done, and then looks for itself. */
async function expectStoredWith(key: unknown) {
  await labctl("settle");
  await eventually(async () => expect(await inactiveUnits()).toEqual([]));
  const stored = await inEtcd();
  const keys = Object.values(stored).map((value) => /^k8s:enc:secretbox:v1:(\w+):/.exec(value)?.[1]);
  expect([...new Set(keys)]).toEqual([key]);
  expect(stored[PROBE].includes(VALUE)).toBe(key === undefined);
  expect(atob(await kubectl("get", "secret", "sealed", "--output=jsonpath={.data.value}"))).toBe(VALUE);
}

export function describeEncryption() {
  describe("encrypt-secrets", () => {
    beforeAll(async () => {
      const metadata = { name: "sealed" };
      await create({ apiVersion: "v1", kind: "Secret", metadata, immutable: true, stringData: { value: VALUE } });
    });
    afterAll(async () => {
      await kubectl("delete", "secret", "sealed");
    });

    test("encrypts every Secret in etcd, an immutable one too", async () => {
      await expectStoredWith(undefined);
      await juju("config", CONTROL_PLANE, "encrypt-secrets=true");
      await expectStoredWith(expect.stringMatching(/^key\d+$/));
      expect(await onUnit(LEADER, "stat --format=%a /root/cdk/encryption-keys.json")).toBe("600");
    });

    test("rotate-encryption-key moves every Secret to a new key", async () => {
      const { key, previous } = await runAction(LEADER, "rotate-encryption-key");
      expect((await inEtcd())[PROBE]).toContain(`:${previous}:`);
      expect(key).not.toBe(previous);
      await expectStoredWith(key);
    });

    test("turned off, it decrypts them", async () => {
      await juju("config", CONTROL_PLANE, "--reset=encrypt-secrets");
      await expectStoredWith(undefined);
    });
  });
}
