import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { GATEWAY_DIR, TRAEFIK } from "../../../lab/src/supplies/image-names.ts";
import { list, serveText } from "../support/kubernetes.ts";
import { create, eventually, juju, kubectl, onUnit } from "../support/lab.ts";
import { addressOf, allActive, hostnameOf, statusOf, units } from "../support/model.ts";
import { useScratchFolder } from "../support/setup.ts";

const W = `${WORKER}/0`;
const GATEWAY_API = "gateway.networking.k8s.io/v1";
const ACCOUNT = `system:serviceaccount:gateway-${WORKER}:traefik`;

export function describeGateway() {
  describe("the gateway", () => {
    const scratch = useScratchFolder();
    const [key, cert] = ["site.key", "site.crt"].map((name) => join(scratch, name));

    /** From the other machine, trusting only the site's own certificate. */
    async function fetchOverTls(host: string) {
      const trust = `--cacert <(echo '${readFileSync(cert, "utf8")}')`;
      const curl = `curl --silent --show-error --fail --max-time 10 ${trust} --resolve ${host}:443:${await addressOf(W)}`;
      return onUnit(`${CONTROL_PLANE}/0`, `${curl} https://${host}/`);
    }
    const mayRead = (namespace: string) =>
      kubectl("auth", "can-i", "list", "secrets", `--namespace=${namespace}`, `--as=${ACCOUNT}`).catch(
        ({ stdout }) => stdout,
      );

    beforeAll(async () => {
      const names = ["-subj", "/CN=site", "-addext", "subjectAltName=DNS:route.example.test,DNS:ingress.example.test"];
      await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...names]);
      await kubectl("create", "secret", "tls", "site", `--cert=${cert}`, `--key=${key}`);
      await onUnit(W, `ctr --namespace=k8s.io images import ${GATEWAY_DIR}/${TRAEFIK.file}`);
      await serveText("site", await hostnameOf(W), "hello");
    });

    test("takes over from ingress-nginx as the manual says, and an Ingress carries a request over TLS", async () => {
      await juju("config", CONTROL_PLANE, `admin-applications=${WORKER}`, "allow-privileged=true");
      await juju("config", WORKER, "ingress=true");
      await eventually(() => kubectl("get", "ingressclass", "nginx-ingress-controller"));
      const backend = { service: { name: "site", port: { number: 80 } } };
      const rules = [{ host: "ingress.example.test", http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }];
      const tls = [{ hosts: ["ingress.example.test"], secretName: "site" }];
      await create({
        apiVersion: "networking.k8s.io/v1",
        kind: "Ingress",
        metadata: { name: "site" },
        spec: { rules, tls },
      });

      await juju(
        "config",
        CONTROL_PLANE,
        `gateway-namespaces=${WORKER}:default`,
        `gateway-api-source=file://${GATEWAY_DIR}/gateway-api`,
      );
      await juju("config", WORKER, "ingress=false", "gateway=true");
      await kubectl("patch", "ingress", "site", "--type=merge", `--patch={"spec": {"ingressClassName": "${WORKER}"}}`);
      await allActive();
      await juju("config", CONTROL_PLANE, "--reset=admin-applications");
      await allActive();

      expect(await eventually(() => fetchOverTls("ingress.example.test"))).toBe("hello");
      expect([await statusOf(W), (await units())[W]["open-ports"]]).toEqual(["active: Ready", ["80/tcp", "443/tcp"]]);
    });

    test("an HTTPRoute carries a request over TLS", async () => {
      const listener = { name: "https", protocol: "HTTPS", port: 443, tls: { certificateRefs: [{ name: "site" }] } };
      const route = {
        parentRefs: [{ name: "edge" }],
        hostnames: ["route.example.test"],
        rules: [{ backendRefs: [{ name: "site", port: 80 }] }],
      };
      await create(
        {
          apiVersion: GATEWAY_API,
          kind: "Gateway",
          metadata: { name: "edge" },
          spec: { gatewayClassName: WORKER, listeners: [listener] },
        },
        { apiVersion: GATEWAY_API, kind: "HTTPRoute", metadata: { name: "site" }, spec: route },
      );
      expect(await eventually(() => fetchOverTls("route.example.test"))).toBe("hello");
      await kubectl("wait", "gateway/edge", "--for=condition=Programmed");
      expect(await kubectl("logs", `--namespace=gateway-${WORKER}`, "daemonset/traefik")).not.toMatch(/forbidden/i);
    });

    test("reads Secrets only where it serves, and no kubelet can have its pod", async () => {
      expect(await Promise.all(["default", "kube-system", "kube-public"].map(mayRead))).toEqual(["yes", "no", "no"]);
      const [{ metadata }] = await list("nodes", "--selector=juju-charm=kubernetes-worker");
      const relabel = `kubectl --kubeconfig=/root/cdk/kubeconfig label --overwrite node ${metadata.name} node-restriction.kubernetes.io/juju-gateway=other`;
      await expect(onUnit(W, relabel)).rejects.toThrow(/not allowed to modify labels/);
    });

    test("goes, with its rights, when it is switched off", async () => {
      await juju("config", WORKER, "--reset=gateway");
      await allActive();
      expect([await mayRead("default"), await list("daemonsets", `--namespace=gateway-${WORKER}`)]).toEqual(["no", []]);
      expect([(await list("gateways")).length, (await units())[W]["open-ports"]]).toEqual([1, undefined]);
    });
  });
}
