/** Canonical's interface libraries, on each side of our charms. The tests run in order. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { BALANCER, CONTROL_PLANE, WORKER } from "../../lab/src/names.ts";
import { startS3 } from "../../lab/src/s3.ts";
import { LAB_S3 } from "../../lab/src/s3-settings.ts";
import { readyNodes, whoHas } from "../cluster/support/kubernetes.ts";
import { eventually, juju, kubectl, labctl, onUnit, runAction } from "../cluster/support/lab.ts";
import { addressOf, hostnameOf } from "../cluster/support/model.ts";
import { describeCertificateProvider, describeCertificateRequirer } from "./certificates.ts";
import type { Builder } from "./support/charmcraft.ts";
import { activeWithNoFailure } from "./support/cluster.ts";
import { deployPython, readBy, zipPythonCharm } from "./support/python-charms.ts";

const dnsAddress = () => kubectl("get", "service/kube-dns", "-n", "kube-system", "--output=jsonpath={.spec.clusterIP}");
const accessIn = ({ clusters, users }) => ({ server: clusters[0].cluster.server, token: users[0].user.token });
const accessOn = async (unit: string, path: string) => accessIn(parse(await onUnit(unit, `cat ${path}`)));

const GUEST_NODE = "guest";
const REQUIRERS = [
  { application: "older-plain", libraries: "older-libraries", schemas: "0", user: "system:node:older" },
  { application: "older-secret", libraries: "older-libraries", schemas: "0,1", user: "system:node:older-secret" },
  { application: "plain", libraries: "libraries", schemas: "0", user: `system:node:${GUEST_NODE}` },
  { application: "secret", libraries: "libraries", schemas: "0,1", user: "system:node:secret" },
];

async function expectWorkingTokens({ application, user }) {
  const { credentials } = await readBy(application);
  expect(await whoHas(credentials.kubelet_token)).toBe(user);
  expect(await kubectl("auth", "can-i", "watch", "services", `--token=${credentials.proxy_token}`)).toBe("yes");
  expect(await kubectl("auth", "can-i", "*", "*", `--token=${credentials.client_token}`)).toBe("yes");
  return credentials;
}

function describeKubeControl(builder: Builder, scratch: string) {
  describe("ops.interface-kube-control", () => {
    test.each(REQUIRERS)("the requirer $application reads our facts, and tokens that work", async (requirer) => {
      const { endpoints, ...facts } = await readBy(requirer.application);
      expect(endpoints.map((url) => new URL(url).origin)).toEqual([`https://${await addressOf(`${BALANCER}/0`)}:6443`]);
      expect(facts).toMatchObject({
        ready: true,
        cluster: expect.stringMatching(/^kubernetes-/),
        dns: { domain: "cluster.local", port: 53, "enable-kube-dns": true, "sdn-ip": await dnsAddress() },
        registry: await juju("config", CONTROL_PLANE, "image-registry"),
        defaultCni: "",
        hasXcp: false,
        labels: [["tier", "api"]],
        taints: [["dedicated", "api", "NoSchedule"]],
      });

      const { kubelet_token: token } = await expectWorkingTokens(requirer);
      const databags = await juju("show-unit", "--format=json", `${requirer.application}/0`);
      expect(databags.includes(token), "the token is in a databag").toBe(requirer.schemas === "0");
    });

    test("our worker joins with the endpoint and the tokens of its provider", async () => {
      const { user, ...tokens } = (await readBy("plain")).credentials;
      const server = `https://${await addressOf(`${CONTROL_PLANE}/0`)}:6443`;
      const archive = await zipPythonCharm("kube-control-provider", scratch);
      await deployPython(archive, "provider", { endpoint: server, tokens: JSON.stringify(tokens) });
      await labctl("next-machine", "--hostname", GUEST_NODE);
      await juju("deploy", builder.archive(WORKER), "guest", "--config=channel=1.34/stable", "--config=ingress=false");
      for (const other of ["provider", "easyrsa", "containerd:containerd", "calico:cni"]) {
        await juju("integrate", "guest", other);
      }
      await activeWithNoFailure();

      expect(await readBy("provider")).toEqual([{ unit: "guest/0", user, group: "system:nodes", schemas: [0, 2, 3] }]);
      expect(await accessOn("guest/0", "/root/cdk/kubeconfig")).toEqual({ server, token: tokens.kubelet_token });
      expect(await accessOn("guest/0", "/root/cdk/kubeproxyconfig")).toEqual({ server, token: tokens.proxy_token });
      expect(await accessOn("guest/0", "/root/.kube/config")).toEqual({ server, token: tokens.client_token });
      const kubelet = parse(await onUnit("guest/0", "cat /root/cdk/kubelet/config.yaml"));
      expect(kubelet).toMatchObject({ clusterDomain: "python.test", clusterDNS: ["10.152.183.53"] });
      await eventually(async () => expect(await readyNodes()).toContain(await hostnameOf("guest/0")));
    });
  });
}

function describeLoadBalancer(scratch: string) {
  describe("loadbalancer-interface", () => {
    test("its requirer gets a working TCP balancer from ours, and a refusal for UDP", async () => {
      const backend = await addressOf(`${CONTROL_PLANE}/0`);
      await deployPython(await zipPythonCharm("loadbalancer-requirer", scratch), "consumer", { backend });
      await juju("integrate", "consumer", `${BALANCER}:lb-consumers`);
      await activeWithNoFailure();

      const address = await addressOf(`${BALANCER}/0`);
      expect(await readBy("consumer")).toEqual({
        "over-tcp": { address, error: null, message: null },
        "over-udp": { address: null, error: "unsupported", message: "only tcp, http, https can be balanced" },
      });
      expect(await kubectl(`--server=https://${address}:8443`, "get", "--raw=/livez")).toBe("ok");
    });

    test("our workers and get-kubeconfig follow the answers of its provider", { tags: "slow" }, async () => {
      await deployPython(await zipPythonCharm("loadbalancer-provider", scratch), "forwarder");
      // In the other order the worker first falls back on the external port, and waits for it after it has closed.
      const endpoints = ["external", "internal"].map((side) => `${CONTROL_PLANE}:loadbalancer-${side}`);
      for (const endpoint of endpoints) await juju("remove-relation", endpoint, BALANCER);
      await labctl("settle");
      for (const endpoint of endpoints) await juju("integrate", endpoint, "forwarder");
      await activeWithNoFailure();

      const backends = [await addressOf(`${CONTROL_PLANE}/0`)];
      const request = { protocol: "tcp", backends, checks: [[6443, "/livez"]] };
      expect(await readBy("forwarder")).toEqual({
        "api-server-internal": { ...request, public: false, ports: { 6443: 6443 } },
        "api-server-external": { ...request, public: true, ports: { 443: 6443 } },
      });

      const address = await addressOf("forwarder/0");
      expect((await accessOn(`${WORKER}/0`, "/root/cdk/kubeconfig")).server).toBe(`https://${address}:6443`);
      expect(await onUnit(`${WORKER}/0`, "kubectl --kubeconfig=/root/cdk/kubeconfig get --raw=/livez")).toBe("ok");

      const { kubeconfig } = await runAction(`${CONTROL_PLANE}/leader`, "get-kubeconfig");
      expect(accessIn(JSON.parse(kubeconfig)).server).toBe(`https://${address}:443`);
      writeFileSync(join(scratch, "kubeconfig"), kubeconfig);
      expect(await kubectl(`--kubeconfig=${join(scratch, "kubeconfig")}`, "auth", "can-i", "*", "*")).toBe("yes");
    });
  });
}

export function describeObjectStorage(scratch: string) {
  describe("object-storage-charmlib", () => {
    test("its provider reads etcd's request, and etcd uploads with its secret, also once that has changed", async () => {
      const { address, port, bucket, accessKey, secretKey } = LAB_S3;
      const place = { endpoint: `http://${address}:${port}`, bucket, path: "/from python/", "s3-uri-style": "path" };
      const info = (secret: string) => JSON.stringify({ ...place, "access-key": accessKey, "secret-key": secret });
      await deployPython(await zipPythonCharm("s3-provider", scratch), "bucket", {
        info: info("an-outdated-secret-key"),
      });
      await juju("integrate", "etcd", "bucket");
      await labctl("settle");
      expect(await readBy("bucket")).toEqual({ bucket: "etcd-backups", isVersion0: false });
      await expect(runAction("etcd/0", "create-backup")).rejects.toThrow("SignatureDoesNotMatch");

      await juju("config", "bucket", `info=${info(secretKey)}`);
      await labctl("settle");
      const { name } = await runAction("etcd/0", "create-backup");
      expect((await runAction("etcd/0", "list-backups")).backups).toMatch(new RegExp(`^${name} .* bucket$`, "m"));
      expect(await juju("show-unit", "--format=json", "etcd/0")).not.toContain(secretKey);
      await activeWithNoFailure();
    });
  });
}

export function describePythonLibraries(builder: Builder, scratch: string) {
  describe("Python libraries", () => {
    beforeAll(async () => {
      // Early, since it takes no large write in its first 15 seconds.
      await startS3();
      await juju("config", CONTROL_PLANE, `admin-applications=${REQUIRERS.map(({ application }) => application)}`);
      for (const { application, libraries, schemas, user } of REQUIRERS) {
        const archive = await zipPythonCharm("kube-control-requirer", scratch, libraries);
        await deployPython(archive, application, { schemas, user });
        await juju("integrate", application, CONTROL_PLANE);
      }
      await activeWithNoFailure();
    });

    describeKubeControl(builder, scratch);
    describeLoadBalancer(scratch);
    describeObjectStorage(scratch);
    describeCertificateRequirer(scratch);

    test("kube-control requirers keep their tokens when a new unit of ours takes the lead", {
      tags: "slow",
    }, async () => {
      const before = await Promise.all(REQUIRERS.map(({ application }) => readBy(application)));
      await juju("add-unit", CONTROL_PLANE);
      await activeWithNoFailure();
      await labctl("leader", `${CONTROL_PLANE}/1`);
      await activeWithNoFailure();

      expect(await Promise.all(REQUIRERS.map(expectWorkingTokens))).toEqual(
        before.map(({ credentials }) => credentials),
      );
    });

    describe("with our balancer back in front", { tags: "slow" }, () => {
      beforeAll(async () => {
        const endpoint = `${CONTROL_PLANE}:loadbalancer-external`;
        await juju("remove-relation", endpoint, "forwarder");
        await labctl("settle");
        await juju("integrate", endpoint, BALANCER);
      });

      describeCertificateProvider(scratch);
    });
  });
}
