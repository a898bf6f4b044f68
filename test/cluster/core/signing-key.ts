import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { runPod, whoHas } from "../support/kubernetes.ts";
import { create, eventually, kubectl, runAction } from "../support/lab.ts";
import { allActive, hostnameOf, statusOf } from "../support/model.ts";

const UNIT = `${CONTROL_PLANE}/0`;
const ACCOUNT = "system:serviceaccount:default:default";

const inPod = () => kubectl("exec", "holder", "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token");
const inSecret = async () => atob(await kubectl("get", "secret", "legacy", "--output=jsonpath={.data.token}"));
const container = () => kubectl("get", "pod", "holder", "--output=jsonpath={..containerID}");
const keyOf = (token: string) => JSON.parse(Buffer.from(token.split(".")[0], "base64url").toString()).kid;

export function describeSigningKey() {
  describe("rotate-signing-key", () => {
    let old: string[];

    beforeAll(async () => {
      const metadata = { name: "legacy", annotations: { "kubernetes.io/service-account.name": "default" } };
      await create({ apiVersion: "v1", kind: "Secret", type: "kubernetes.io/service-account-token", metadata });
      await runPod("holder", await hostnameOf(`${WORKER}/0`), "exec sleep 86400");
      // The controller manager fills it in, once it has found the API server again.
      await eventually(async () => expect(await inSecret()).not.toBe(""));
      old = [await inPod(), await inSecret()];
    });
    afterAll(async () => {
      await kubectl("delete", "pod/holder", "secret/legacy", "--now", "--wait=false");
    });

    test("signs with a new key, and a pod's token and a Secret's go on working", async () => {
      await runAction(UNIT, "rotate-signing-key");
      await allActive();
      const fresh = await kubectl("create", "token", "default");
      expect(keyOf(fresh)).not.toBe(keyOf(old[0]));
      expect(await Promise.all([...old, fresh].map(whoHas))).toEqual(Array(3).fill(ACCOUNT));
      expect(await statusOf(UNIT)).toContain("The old signing key still verifies, for older pods");
    });

    test("with revoke=true they are refused, and the running pod and the Secret get new ones", {
      tags: "slow",
    }, async () => {
      const before = await container();
      await runAction(UNIT, "rotate-signing-key", "revoke=true");
      await allActive();
      for (const token of old) await expect(whoHas(token)).rejects.toThrow("Unauthorized");
      for (const read of [inPod, inSecret])
        await eventually(async () => expect(await whoHas(await read())).toBe(ACCOUNT));
      expect(await container()).toBe(before);
    });
  });
}
