/** Canonical's library for `tls-certificates`, on each side. The move needs two control planes, and is not undone. */
import { describe, expect, test } from "vitest";
import { BALANCER, CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { eventually, juju, kubectl, labctl, onUnit, runAction } from "../cluster/support/lab.ts";
import { addressOf, hostnameOf, status, statusOf } from "../cluster/support/model.ts";
import { activeWithNoFailure } from "./support/cluster.ts";
import { deployPython, readBy, zipPythonCharm } from "./support/python-charms.ts";

const WATCHER = "easyrsa/0";

/**
 * Asks the API through the balancer five times a second, each time on a new connection and with no second try. Like a
 * running pod, it trusts only the root of now. Resolves to a function that ends it and gives each answer's status.
 */
async function watchApi() {
  const { clusters, users } = JSON.parse((await runAction(`${CONTROL_PLANE}/leader`, "get-kubeconfig")).kubeconfig);
  const url = `https://${await addressOf(`${BALANCER}/0`)}/api/v1/namespaces/default`;
  const ask = `curl -s -m 20 -o /dev/null -w '%{http_code} ' --cacert ca.crt -H @header ${url}`;
  await onUnit(
    WATCHER,
    `mkdir /root/watch && cd /root/watch
    echo ${clusters[0].cluster["certificate-authority-data"]} | base64 -d >ca.crt
    echo 'Authorization: Bearer ${users[0].user.token}' >header
    systemd-run --unit=watch --same-dir sh -c "while sleep 0.2; do ${ask} >>answers; done"`,
  );
  return async () => (await onUnit(WATCHER, "systemctl stop watch; cat /root/watch/answers")).trim().split(" ");
}

export function describeCertificateRequirer(scratch: string) {
  describe("charmlibs-interfaces-tls-certificates", () => {
    test("its requirer gets a certificate from easyrsa, with no group, and a refusal for the API server's name", async () => {
      await deployPython(await zipPythonCharm("tls-requirer", scratch, "certificates"), "shop");
      await juju("integrate", "shop", "easyrsa");
      await activeWithNoFailure();
      expect(await readBy("shop")).toEqual({
        assigned: [{ names: ["shop.example.test"], organization: null, hasValidChain: true }],
        errors: ["DOMAIN_NOT_ALLOWED"],
        provider: "easyrsa",
      });
      await juju("remove-relation", "shop", "easyrsa");
    });
  });
}

export function describeCertificateProvider(scratch: string) {
  describe("charmlibs-interfaces-tls-certificates", () => {
    test("the cluster moves from easyrsa to its provider with no failed request", async () => {
      await deployPython(await zipPythonCharm("tls-provider", scratch, "certificates"), "other-ca");
      await activeWithNoFailure();
      const related = (await status()).applications.easyrsa.relations.client;
      const apps = related.map((relation) => relation["related-application"]);
      const stopWatching = await watchApi();

      for (const app of apps) await juju("integrate", `${app}:certificates`, "other-ca");
      await eventually(async () => expect(await statusOf("easyrsa/0")).toContain("has moved to another CA"));
      for (const app of apps) await juju("remove-relation", `${app}:certificates`, "easyrsa");
      await labctl("settle");
      await activeWithNoFailure();

      const answers = await stopWatching();
      expect(answers.length).toBeGreaterThan(20);
      expect(answers.filter((answer) => answer !== "200")).toEqual([]);
      const { root } = await readBy("other-ca");
      for (const unit of [`${CONTROL_PLANE}/0`, `${WORKER}/0`])
        expect((await onUnit(unit, "cat /root/cdk/ca.crt")).trim()).toBe(root);
      // The API server and the kubelet each verify the other.
      expect(await kubectl("get", `--raw=/api/v1/nodes/${await hostnameOf(`${WORKER}/0`)}/proxy/healthz`)).toBe("ok");
    });
  });
}
