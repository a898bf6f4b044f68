import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { useScratchFolder } from "../support/bundle.ts";
import { eventually, juju, onUnit, units } from "../support/lab.ts";
import { deployVault } from "../support/vault-charm.ts";

const CONFIG = "/var/snap/kube-apiserver/common/encryption/encryption_config.yaml";

/** Encryption is one-way, so these go last. */
export function describeEncryption({ controlPlane = "kubernetes-control-plane", etcd = "etcd", vault = "vault" } = {}) {
  describe("with Vault", () => {
    const scratch = useScratchFolder();
    const [earlier, later] = [randomUUID(), randomUUID()];
    const onControlPlane = (script: string) => onUnit(`${controlPlane}/leader`, script);
    const kubectl = (args: string) => onControlPlane(`/snap/bin/kubectl --kubeconfig=/root/.kube/config ${args}`);
    const store = (value: string) => kubectl(`create secret generic s-${value} --from-literal=value=plain-${value}`);
    const readBack = async (value: string) => atob(await kubectl(`get secret s-${value} -o jsonpath={.data.value}`));

    /** What etcd holds, asked with the API server's own credentials. */
    async function inEtcd(value: string) {
      const address = (await units())[`${etcd}/0`]["public-address"];
      const tls = "--cacert client-ca.pem --cert client-cert.pem --key client-key.pem";
      const query = JSON.stringify({ key: btoa(`/registry/secrets/default/s-${value}`) });
      const answer = await onControlPlane(
        `cd /root/cdk/etcd; curl -sS ${tls} -d '${query}' https://${address}:2379/v3/kv/range`,
      );
      return atob(JSON.parse(answer).kvs[0].value);
    }

    beforeAll(async () => {
      await store(earlier);
      await deployVault(scratch, vault, (await units())[`${etcd}/0`].machine);
      await juju("integrate", `${controlPlane}:vault-kv`, `${vault}:secrets`);
      // A command waits for the hook that writes the config, which restarts the API server too.
      await eventually(() => onControlPlane(`test -e ${CONFIG}`));
    });

    test("a new Secret is encrypted in etcd, and it and an older one read back", async () => {
      await store(later);
      const [before, after] = [await inEtcd(earlier), await inEtcd(later)];
      expect(before).toContain(`plain-${earlier}`);
      expect(after).toMatch(/^k8s:enc:aescbc:v1:key1:/);
      expect(after).not.toContain(`plain-${later}`);
      expect([await readBack(earlier), await readBack(later)]).toEqual([`plain-${earlier}`, `plain-${later}`]);
    });

    test("the key is only in memory, and the loader brings it back without a hook", async () => {
      const script = [
        `set -e; file=$(readlink -f ${CONFIG}); stat --file-system --format=%T $file`,
        "mv $file $file.old; systemctl restart cdk.encryption-key",
        `timeout 60 sh -c "until cmp -s $file $file.old; do sleep 0.2; done"`,
        "rm $file.old; stat --format=%a $file",
      ];
      expect(await onControlPlane(script.join("; "))).toBe("tmpfs\n600");
    });
  });
}
