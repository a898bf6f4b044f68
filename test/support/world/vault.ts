import { defineAction, defineCharm, endpoint } from "../../../src/juju/index.ts";
import { UnreachableError } from "../../../src/machine/host.ts";
import { json } from "../../../src/partners/network.ts";

const refusal = (status, ...errors) => json(status, { errors });

/** Vault's AppRole sign-in, wrapping tokens and key-value engine. test/interop/vault.test.ts has the real one. */
export class FakeVault {
  state: "up" | "sealed" | "away" = "up";
  /** By path, backend included. */
  entries = new Map();
  secretIds = new Set();
  #wrapped = new Map();
  #issued = 0;

  constructor(readonly name = "vault") {
    this.url = `http://${name}.test:8200`;
  }

  attach(host) {
    host.onRequest((request) => (request.url.startsWith(this.url) ? this.#serve(request) : undefined));
  }

  /** What Vault's charm publishes for a unit that asks with this databag. */
  answer({ unit_name }) {
    const token = `${this.name}-wrapping-token-${++this.#issued}`;
    this.#wrapped.set(token, `${this.name}-secret-id-${this.#issued}`);
    return {
      vault_url: JSON.stringify(this.url),
      [`${unit_name}_role_id`]: JSON.stringify(`${this.name}-role`),
      [`${unit_name}_token`]: JSON.stringify(token),
    };
  }

  get key() {
    return [...this.entries].find(([path]) => path.endsWith("/kv/app"))?.[1].encryption_key;
  }

  #serve({ method, url, headers, body }) {
    if (this.state === "away") throw new UnreachableError(`${this.url}: connect ECONNREFUSED`);
    if (this.state === "sealed") return refusal(503, "Vault is sealed");
    const [path, token] = [url.slice(`${this.url}/v1/`.length), headers["x-vault-token"]];
    if (path === "sys/wrapping/unwrap") {
      const secret_id = this.#wrapped.get(token);
      if (!this.#wrapped.delete(token)) return refusal(400, "wrapping token is not valid or does not exist");
      this.secretIds.add(secret_id);
      return json(200, { data: { secret_id } });
    }
    if (path === "auth/approle/login") {
      const { role_id, secret_id } = JSON.parse(body);
      const isKnown = role_id === `${this.name}-role` && this.secretIds.has(secret_id);
      return isKnown ? json(200, { auth: { client_token: "session" } }) : refusal(400, "invalid role or secret ID");
    }
    if (token !== "session") return refusal(403, "permission denied");
    if (method === "GET") return this.entries.has(path) ? json(200, { data: this.entries.get(path) }) : refusal(404);
    this.entries.set(path, JSON.parse(body));
    return { status: 204, body: "" };
  }
}

/** Answers each unit once, and again at `refresh-secrets`. */
export function vaultCharm(vault) {
  async function grantAccess({ relations, event }) {
    for (const relation of await relations.secrets.relations()) {
      const given = event.name === "refresh-secrets" ? {} : await relation.ownUnit.read();
      for (const { data } of await relation.units()) {
        if (data.unit_name && !given[`${data.unit_name}_token`]) relation.ownUnit.update(vault.answer(data));
      }
    }
  }
  return defineCharm({
    name: "vault",
    summary: "A stand-in for Vault's charm",
    description: "Gives access to a fake Vault.",
    provides: { secrets: endpoint({ interface: "vault-kv" }) },
    actions: { "refresh-secrets": defineAction({ description: "Sends new tokens.", run: grantAccess }) },
    steps: [grantAccess],
  });
}
