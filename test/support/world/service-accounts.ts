import { createPublicKey, sign, verify } from "node:crypto";
import { readFlags } from "../../../src/partners/reading.ts";
import { apiServerOn, interceptApiServers } from "./intercept.ts";

const PEM = /-----BEGIN .+-----[^-]+-----END .+-----/g;
const PUBLIC_HALVES = new Map();

function publicHalfOf(key) {
  if (!PUBLIC_HALVES.has(key)) PUBLIC_HALVES.set(key, createPublicKey(key).export({ type: "spki", format: "pem" }));
  return PUBLIC_HALVES.get(key);
}

/** The keys that each fake API server started on. It catches one signing with a key that another cannot verify. */
export class ServiceAccounts {
  #loaded = new Map();

  /** `matters(host)` says whether anybody still relies on a machine's API server. */
  constructor(daemons, violations, matters = (_host) => true) {
    this.daemons = daemons;
    interceptApiServers(daemons, (host) => {
      const read = (flag) => host.disk.read(readFlags(host, "kube-apiserver")[flag]) ?? "";
      const verifying = read("service-account-key-file").match(PEM)?.map(publicHalfOf) ?? [];
      this.#loaded.set(host, { signing: read("service-account-signing-key-file"), verifying });
      const servers = this.#servers(host).filter(([each]) => matters(each));
      const signers = servers.flatMap(([, { signing }]) => signing.match(PEM) ?? []).map(publicHalfOf);
      for (const [each, keys] of servers)
        if (keys.verifying.length > 0 && !signers.every((key) => keys.verifying.includes(key)))
          violations.push(`${each.hostname()} refuses the tokens that another API server signs`);
      return (request, next) => next(request);
    });
  }

  /** A token, as the API server on this machine would sign it. */
  issue(host) {
    const body = ["{}", `{"jti":${this.daemons.api.versions.latest}}`].map((json) =>
      Buffer.from(json).toString("base64url"),
    );
    const signature = sign("sha256", Buffer.from(body.join(".")), this.#loaded.get(host).signing);
    return [...body, signature.toString("base64url")].join(".");
  }

  /** Whether each running API server takes it. */
  takenBy(token) {
    const [header, claims, signature] = token.split(".");
    const [body, bytes] = [Buffer.from(`${header}.${claims}`), Buffer.from(signature, "base64url")];
    return this.#servers().map(([, { verifying }]) => verifying.some((key) => verify("sha256", body, key, bytes)));
  }

  #servers(starting?) {
    return [...this.#loaded].filter(([host]) => host === starting || apiServerOn(this.daemons.network, host));
  }
}
