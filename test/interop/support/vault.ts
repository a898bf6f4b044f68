import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { vi } from "vitest";
import { freePort } from "../../../bench/webhook/free-port.ts";
import { localHost } from "../../../src/machine/local-host.ts";
import { vaultProgram } from "../../support/vault-program.ts";
import { newAuthority } from "../../unit/pki/support.ts";

/** A real Vault on loopback, with TLS, and with what Vault's charm does for a unit that asks for a backend. */
export async function startVault(folder: string) {
  const { ca, server } = await newAuthority();
  const { cert, key } = await server("127.0.0.1");
  const address = `127.0.0.1:${await freePort()}`;
  const file = (name: string, content: string) => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const tcp = { address, tls_cert_file: file("cert.pem", cert), tls_key_file: file("key.pem", key) };
  const config = { storage: { inmem: {} }, listener: { tcp }, disable_mlock: true, disable_clustering: true };
  const daemon = execa(await vaultProgram(), ["server", "-config", file("vault.json", JSON.stringify(config))], {
    extendEnv: false,
    env: { HOME: folder },
    reject: false,
  });

  const url = `https://${address}`;
  let rootToken = "";
  async function call(method: string, path: string, body?: object, headers = {}) {
    const response = await localHost.request({
      method,
      url: `${url}/v1/${path}`,
      headers: { "x-vault-token": rootToken, ...headers },
      body: JSON.stringify(body),
      tls: { ca },
    });
    if (response.status >= 300) throw new Error(`${path}: ${response.body}`);
    return response.body && JSON.parse(response.body);
  }

  await vi.waitFor(() => call("GET", "sys/init"), { timeout: 60_000 });
  const { keys, root_token } = await call("POST", "sys/init", { secret_shares: 1, secret_threshold: 1 });
  const unseal = () => call("POST", "sys/unseal", { key: keys[0] });
  rootToken = root_token;
  await unseal();
  await call("POST", "sys/auth/approle", { type: "approle" });

  /** The databag that answers a request from `cidr`. */
  async function answer({ secret_backend: backend, unit_name: unit }, cidr = "127.0.0.1/32") {
    const name = `charm-${unit.replace("/", "-")}`;
    const role = `auth/approle/role/${name}`;
    if (!(`${backend}/` in (await call("GET", "sys/mounts")))) {
      await call("POST", `sys/mounts/${backend}`, { type: "kv", options: { version: 1 } });
    }
    const capabilities = ["create", "read", "update", "delete", "list"];
    await call("POST", `sys/policy/${name}`, {
      policy: JSON.stringify({ path: { [`${backend}/*`]: { capabilities } } }),
    });
    await call("POST", role, {
      token_ttl: "60s",
      token_max_ttl: "60s",
      token_policies: [name],
      token_bound_cidrs: [cidr],
    });
    const wrapped = await call("POST", `${role}/secret-id`, { cidr_list: cidr }, { "x-vault-wrap-ttl": "1h" });
    return {
      vault_url: JSON.stringify(url),
      vault_ca: JSON.stringify(btoa(ca)),
      [`${unit}_role_id`]: JSON.stringify((await call("GET", `${role}/role-id`)).data.role_id),
      [`${unit}_token`]: JSON.stringify(wrapped.wrap_info.token),
    };
  }

  async function stop() {
    daemon.kill();
    await daemon;
  }
  return { url, ca, call, answer, unseal, seal: () => call("POST", "sys/seal"), stop };
}
