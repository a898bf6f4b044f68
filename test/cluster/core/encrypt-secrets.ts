import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CONTROL_PLANE } from "../../../lab/src/names.ts";
import { secretsInEtcd } from "../support/etcd.ts";
import { create, juju, kubectl, onUnit, runAction } from "../support/lab.ts";
import { allActive } from "../support/model.ts";

const LEADER = `${CONTROL_PLANE}/leader`;
const PROBE = "/registry/secrets/default/sealed";
const VALUE = `plain-${randomUUID()}`;

/** Waits until the charm says that it is done, and then looks for itself. */
async function expectStoredWith(key: unknown) {
  await allActive();
  const stored = await secretsInEtcd();
  const keys = Object.values(stored).map((value) => /^k8s:enc:secretbox:v1:(\w+):/.exec(value)?.[1]);
  expect([...new Set(keys)]).toEqual([key]);
  expect(stored[PROBE].includes(VALUE)).toBe(key === undefined);
  expect(atob(await kubectl("get", "secret", "sealed", "--output=jsonpath={.data.value}"))).toBe(VALUE);
}

export function describeEncryptSecrets() {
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
      const before = (await secretsInEtcd())[PROBE];
      const { key, previous } = await runAction(LEADER, "rotate-encryption-key");
      expect(before).toContain(`:${previous}:`);
      expect(key).not.toBe(previous);
      await expectStoredWith(key);
    });

    test("turned off, it decrypts them", async () => {
      await juju("config", CONTROL_PLANE, "--reset=encrypt-secrets");
      await expectStoredWith(undefined);
    });
  });
}
