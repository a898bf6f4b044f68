import { HISTORY_MS } from "../../../src/partners/etcd-cluster.ts";
import { readFlags, readYaml } from "../../../src/partners/reading.ts";
import { apiServerOn, interceptApiServers } from "./intercept.ts";

const PLAIN = { name: "identity", secret: "" };
const isSecret = (path) => /^\/api\/v1\/namespaces\/[^/]+\/secrets\/[^/]+$/.test(path);

/** The keys that an API server would start with, the one that writes first. */
export function keysOn(host) {
  const path = readFlags(host, "kube-apiserver")["encryption-provider-config"];
  const providers = readYaml(host, path ?? "/none")?.resources[0].providers ?? [{}];
  return providers.flatMap(({ secretbox, aescbc }) => (secretbox ?? aescbc)?.keys ?? PLAIN);
}

/** Notes with which key the fake API servers store each Secret, and catches one of them being unable to read it. */
export class SecretStorage {
  /** The name of every key that has been written with. */
  everUsed = new Set();
  #stored = new Map();
  #loaded = new Map();
  /** When a value that was stored with each key was last overwritten or deleted, and in which etcd cluster. */
  #history = new Map();

  /** `matters(host)` says whether anybody still relies on a machine's API server. */
  constructor(daemons, violations, matters = (_host) => true) {
    Object.assign(this, { daemons, violations, matters });
    interceptApiServers(daemons, (host) => {
      const keys = keysOn(host);
      this.#loaded.set(host, keys);
      this.#check(host);
      return (request, next) => {
        if (request.path.startsWith("/api/v1/secrets?")) this.#fillInNamespaces();
        const response = next(request);
        if (request.method !== "GET" && response.status < 300) this.#note(request, keys[0], host);
        return response;
      };
    });
  }

  /** The names of the keys that the Secrets are stored with now. */
  get inUse() {
    return [...new Set(this.#keysInUse().map(({ name }) => name))].sort();
  }

  /** A real API server takes an object's namespace from its path. */
  #fillInNamespaces() {
    for (const [path, { metadata }] of this.daemons.objects)
      if (isSecret(path)) metadata.namespace = path.split("/")[4];
  }

  #keysInUse() {
    return [...this.daemons.objects.keys()].filter(isSecret).map((path) => this.#stored.get(path) ?? PLAIN);
  }

  #note({ method, path, body }, key, { clock }) {
    const target = method === "POST" ? `${path}/${JSON.parse(body).metadata.name}` : path.split("?")[0];
    if (!isSecret(target)) return;
    const etcd = this.daemons.etcd.clusters.at(-1);
    if (this.#stored.has(target)) this.#history.set(this.#stored.get(target), { time: clock.now(), etcd });
    if (method === "DELETE") return void this.#stored.delete(target);
    // A request that changes nothing but the key is a write too, and moves etcd's revision.
    if ((this.#stored.get(target) ?? PLAIN).secret !== key.secret) etcd.acknowledgeWrite();
    this.#stored.set(target, key);
    this.everUsed.add(key.name);
    for (const host of this.#loaded.keys()) if (apiServerOn(this.daemons.network, host)) this.#check(host, [key]);
  }

  /** A paged list may still read these. A config that takes over from the charm's keys does without them. */
  #keysInHistory(host) {
    if (!readFlags(host, "kube-apiserver")["encryption-provider-config"]?.endsWith("encryption-keys.json")) return [];
    // A restore begins another cluster, and marks all that came before as compacted.
    const isKept = ({ time, etcd }) =>
      etcd === this.daemons.etcd.clusters.at(-1) && host.clock.now() - time < HISTORY_MS;
    const recent = [...this.#history].filter(([, write]) => isKept(write));
    return recent.map(([key]) => key);
  }

  #check(host, needed = [...this.#keysInUse(), ...this.#keysInHistory(host)]) {
    const lacking = needed.find((key) => !this.#loaded.get(host).some(({ secret }) => secret === key.secret));
    if (lacking && this.matters(host)) this.violations.push(`${host.hostname()} cannot read with ${lacking.name}`);
  }
}
