import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { vaultProgram } from "../../support/vault-program.ts";
import { BUSYBOX, whoHas } from "../support/kubernetes.ts";
import { create, eventually, juju, kubectl, onUnit, runAction } from "../support/lab.ts";
import { addressOf, allActive, units } from "../support/model.ts";
import { useScratchFolder } from "../support/setup.ts";

const CP = `${CONTROL_PLANE}/0`;
const VAULT = "VAULT_ADDR=https://127.0.0.1:8200 VAULT_CACERT=/root/vault-ca.pem VAULT_TOKEN=root HOME=/root";

/** Vault makes itself a private CA, and is an OIDC issuer for its own users. */
const DISPATCH = `#!/bin/bash -e
[[ $JUJU_DISPATCH_PATH == hooks/install ]] || exit 0
export ${VAULT}
address=$(unit-get private-address)
install "$(resource-get vault)" /usr/bin/vault
systemd-run --unit=vault --setenv=HOME vault server -dev-tls -dev-tls-cert-dir=/root -dev-tls-san="$address" -dev-root-token-id=root -dev-listen-address=0.0.0.0:8200
timeout 60 bash -c "until vault auth enable userpass; do sleep 0.5; done"
vault write identity/oidc/config issuer="https://$address:8200"
vault write identity/oidc/key/people allowed_client_ids='*'
vault write identity/oidc/role/kubernetes key=people client_id=kubernetes template='{"email": "ann@example.test"}'
vault policy write id - <<<'path "identity/oidc/token/*" { capabilities = ["read"] }'
vault write auth/userpass/users/ann password=secret policies=id
status-set active
`;

async function deployIssuer(folder: string) {
  const resources = { vault: { type: "file", filename: "vault.bin", description: "The vault program" } };
  const metadata = { name: "issuer", summary: "An OIDC issuer", description: "Real Vault.", resources };
  const charm = await writeCharm(join(folder, "issuer.charm"), { dispatch: DISPATCH, "metadata.yaml": metadata });
  symlinkSync(await vaultProgram(), join(folder, "vault.bin"));
  await juju(
    "deploy",
    charm,
    "--to",
    (await units())[`${WORKER}/0`].machine,
    "--resource",
    `vault=${folder}/vault.bin`,
  );
  await allActive();
  const login = "VAULT_TOKEN=$(vault write -field=token auth/userpass/login/ann password=secret)";
  return {
    url: `https://${await addressOf("issuer/0")}:8200/v1/identity/oidc`,
    ca: await onUnit("issuer/0", "cat /root/vault-ca.pem"),
    token: await onUnit("issuer/0", `export ${VAULT}; ${login} vault read -field=token identity/oidc/token/kubernetes`),
  };
}

export function describeSignIn() {
  describe("signing in", () => {
    const scratch = useScratchFolder();
    let issuer;
    /** As Notepad would save it. */
    function saved(name: string, document: object) {
      writeFileSync(join(scratch, name), `\uFEFF${stringify(document).replaceAll("\n", "\r\n")}`);
      return `${name}=@${join(scratch, name)}`;
    }
    const kind = (name: string) => ({ apiVersion: "apiserver.config.k8s.io/v1", kind: name });
    const authorizers = ["Node", "RBAC"].map((type) => ({ type, name: type.toLowerCase() }));

    beforeAll(async () => {
      issuer = await deployIssuer(scratch);
    });

    test("one juju config brings OIDC with a private CA, authorizers and Pod Security's defaults", async () => {
      const jwt = {
        issuer: { url: issuer.url, audiences: ["kubernetes"], certificateAuthority: issuer.ca },
        claimMappings: { username: { claim: "email", prefix: "oidc:" } },
      };
      const anonymous = { enabled: true, conditions: [{ path: "/livez" }] };
      const podSecurity = {
        apiVersion: "pod-security.admission.config.k8s.io/v1",
        kind: "PodSecurityConfiguration",
        defaults: { enforce: "baseline" },
        exemptions: { namespaces: ["kube-system"] },
      };
      const plugins = [{ name: "PodSecurity", path: "/root/cdk/files/pod-security.yaml" }];
      await juju(
        "config",
        CONTROL_PLANE,
        saved("authentication-config", { ...kind("AuthenticationConfiguration"), jwt: [jwt], anonymous }),
        saved("authorization-config", { ...kind("AuthorizationConfiguration"), authorizers }),
        saved("admission-config", { ...kind("AdmissionConfiguration"), plugins }),
        saved("extra-files", { "pod-security.yaml": stringify(podSecurity) }),
      );
      await allActive();

      expect(await eventually(() => whoHas(issuer.token))).toBe("oidc:ann@example.test");
      await expect(kubectl("get", "secrets", `--token=${issuer.token}`)).rejects.toThrow(/Forbidden/);
      const status = (path) =>
        onUnit(CP, `curl -s -o /dev/null -w '%{http_code}' --cacert /root/cdk/ca.crt https://127.0.0.1:6443${path}`);
      expect([await status("/livez"), await status("/version")]).toEqual(["200", "401"]);
      const spec = { hostPID: true, containers: [{ name: "a", ...BUSYBOX }] };
      await expect(create({ apiVersion: "v1", kind: "Pod", metadata: { name: "nosy" }, spec })).rejects.toThrow(
        /violates PodSecurity/,
      );
    });

    test("so do flags with files, and the charm's own flags give way", async () => {
      const flags = [
        `--oidc-issuer-url ${issuer.url} --oidc-client-id kubernetes --oidc-username-claim email`,
        "--oidc-ca-file /root/cdk/files/oidc-ca.pem --authorization-config /root/cdk/files/authz.yaml",
        "--shutdown-delay-duration 0.1m",
      ];
      const files = {
        "oidc-ca.pem": issuer.ca,
        "authz.yaml": stringify({ ...kind("AuthorizationConfiguration"), authorizers }),
      };
      const cleared = ["authentication-config=", "authorization-config=", "admission-config="];
      await juju(
        "config",
        CONTROL_PLANE,
        ...cleared,
        saved("extra-files", files),
        `api-extra-args=${flags.join(" \\\n")}`,
      );
      await allActive();
      expect(await eventually(() => whoHas(issuer.token))).toBe("ann@example.test");
      expect(await onUnit(CP, "systemctl cat snap.kube-apiserver.daemon")).toMatch(/^ExecStop=.*stopping"? "?5"?$/m);
      expect(await onUnit(CP, "cd /root/cdk; ls files; ls *-config.yaml")).toBe(
        "authz.yaml\noidc-ca.pem\nkube-scheduler-config.yaml",
      );
    });

    test("an approved CertificateSigningRequest is issued, and its certificate signs in through the balancer", async () => {
      const [key, cert, config] = ["bob.key", "bob.crt", "bob.json"].map((name) => join(scratch, name));
      const { stdout: csr } = await execa("openssl", [
        "req",
        "-new",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        key,
        "-subj",
        "/CN=bob/O=dev",
      ]);
      const spec = { request: btoa(csr), signerName: "kubernetes.io/kube-apiserver-client", usages: ["client auth"] };
      await create({
        apiVersion: "certificates.k8s.io/v1",
        kind: "CertificateSigningRequest",
        metadata: { name: "bob" },
        spec,
      });
      await kubectl("certificate", "approve", "bob");
      await eventually(async () => {
        writeFileSync(cert, atob(await kubectl("get", "csr", "bob", "-o=jsonpath={.status.certificate}")));
        expect(readFileSync(cert, "utf8")).toContain("BEGIN CERTIFICATE");
      });
      const kubeconfig = JSON.parse((await runAction(CP, "get-kubeconfig")).kubeconfig);
      kubeconfig.users[0].user = { "client-certificate": cert, "client-key": key };
      writeFileSync(config, JSON.stringify(kubeconfig));
      expect(await kubectl(`--kubeconfig=${config}`, "auth", "whoami", "-o=jsonpath={.status.userInfo.username}")).toBe(
        "bob",
      );
    });

    test("get-kubeconfig gives one that expires", async () => {
      const { kubeconfig, user } = await runAction(CP, "get-kubeconfig", "lifetime=20s");
      const { token } = JSON.parse(kubeconfig).users[0].user;
      expect([await whoHas(token), await kubectl("auth", "can-i", "*", "*", `--token=${token}`)]).toEqual([
        user,
        "yes",
      ]);
      await eventually(() => expect(whoHas(token)).rejects.toThrow(/Unauthorized/));
    });
  });
}
