import { DIGEST_LABEL, digestOf, fromSecret } from "../kubernetes/tokens/token.ts";
import { installedSnap } from "../machine/snaps.ts";
import { readHttpsUrl } from "../net/url.ts";
import { verifyPair } from "../pki/certificate.ts";
import { applyPolicies, attributesOf, isAuthorized, restrictNode } from "./authorization.ts";
import { cached } from "./cached.ts";
import { isTrusted, json } from "./network.ts";
import { following, readFlags, readKey, readSettings, refuseUnknownFlag } from "./reading.ts";
import { Versions } from "./versions.ts";

export const SECRETS = "/api/v1/namespaces/kube-system/secrets";
export const NODES = "/api/v1/nodes";
const TOKEN_TYPE = "juju.is/token-auth";
const WEBHOOK = "cdk.master.auth-webhook.service";

/** Every key that a webhook has been given, by its id, and every token that one has opened. */
const [STORE_KEYS, OPENED] = [new Map(), new Map()];

function valueIn(secret) {
  const { password = "", sealed } = secret.data;
  if (!sealed) return atob(password);
  const key = STORE_KEYS.get(atob(sealed).split(":")[0]);
  if (key && !OPENED.get(sealed)) OPENED.set(sealed, fromSecret(secret, [key])?.value);
  return OPENED.get(sealed) ?? "a token that does not open";
}

const readStoreKeys = cached((text) => {
  const { keys } = JSON.parse(text).data;
  for (const key of keys) STORE_KEYS.set(key.split(":")[0], key);
  return keys;
});

export const decodeToken = (secret) => ({
  name: secret.metadata.name,
  owner: atob(secret.data.uid),
  user: atob(secret.data.username),
  value: valueIn(secret),
  groups: atob(secret.data.groups).split(",").filter(Boolean),
});

/** The Secret as it would be without `seal-tokens`. */
export function unsealed(secret) {
  if (!secret.data?.sealed) return secret;
  const { sealed: _, ...data } = secret.data;
  const annotations = { ...secret.metadata.annotations, "juju.is/token-format": "1" };
  return {
    ...secret,
    metadata: { ...secret.metadata, annotations },
    data: { ...data, password: btoa(valueIn(secret)) },
  };
}

function mergePatch(target, patch) {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

export function listIn(objects, collection) {
  const [prefix, found] = [`${collection}/`, []];
  objects.forEach((object, path) => void (path.startsWith(prefix) && found.push(object)));
  return found;
}

const COLLECTION =
  /\/(secrets|configmaps|nodes|pods|services|deployments|daemonsets|validatingadmissionpolicies|storageclasses|ingressclasses|rolebindings|clusterrolebindings)$/;

/** Without a namespace in its path, a collection spans them all. */
function listAt(objects, path) {
  if (path.includes("/namespaces/")) return listIn(objects, path);
  const isIn = (key) => key.replace(/\/namespaces\/[^/]+/, "").startsWith(`${path}/`);
  return [...objects].flatMap(([key, object]) => (isIn(key) ? [object] : []));
}

/** Knows the kinds of label selector that the charms use, and the field selector for a node's pods. */
function pageOf(objects, query) {
  const [, not, label, values] = /^(!?)([^\s=]*)(?:(?:=| in \()([^)]*)\)?)?$/.exec(query.get("labelSelector") ?? "");
  const wanted = new Set(values?.split(","));
  const isWanted = (value) => (values === undefined ? value !== undefined : wanted.has(value));
  const node = /^spec\.nodeName=(.+)/.exec(query.get("fieldSelector") ?? "")?.[1];
  const matching = (node ? objects.filter(({ spec }) => spec?.nodeName === node) : objects).filter(
    ({ metadata: { labels } }) => (not ? !labels?.[label] : !label || isWanted(labels?.[label])),
  );
  const from = Number(query.get("continue"));
  const to = from + Number(query.get("limit") ?? matching.length);
  return { items: matching.slice(from, to), metadata: { continue: to < matching.length ? `${to}` : "" } };
}

/** kube-apiserver with its token webhook: stores objects in the fake etcd, for those who may. */
export class FakeApiServers {
  isDown = false;
  versions = new Versions();
  /** By host. A webhook keeps its token when the file is lost. */
  #bootstraps = new Map();

  constructor(network, watchers) {
    this.network = network;
    this.watchers = watchers;
  }

  attach(host) {
    let webhook;
    host.systemd.attach(WEBHOOK, {
      start: () => {
        const settings = readSettings(host, "token-webhook");
        const isRevoked = (token) => host.disk.read(settings.revocations ?? "/none")?.includes(digestOf(token));
        const { tokenFile, user } = settings.bootstrap;
        let token;
        const bootstrap = () => {
          token = host.disk.read(tokenFile)?.match(/^\w{48}$/m)?.[0] ?? token;
          return { token, user };
        };
        let keys = [];
        const storeKeys = () => {
          const text = host.disk.read(settings.storeKeys);
          if (text?.startsWith("{")) keys = readStoreKeys(text);
          return keys;
        };
        webhook = { bootstrap, isRevoked, storeKeys };
        this.#bootstraps.set(host, bootstrap);
        this.network.listen(
          host,
          5000,
          following(host, settings.tlsFiles, () => json(200, {})),
        );
      },
      stop: () => {
        webhook = undefined;
        this.network.close(host, 5000);
      },
    });
    host.systemd.attach("snap.kube-apiserver.daemon", {
      start: () => this.#start(host, () => webhook),
      stop: () => this.network.close(host, 6443),
    });
    host.onCommand("systemctl", ([verb, unit], { next }) => {
      if (/^(stop|restart)$/.test(verb) && unit.includes("kube-apiserver")) this.watchers.stopping(host);
      return next();
    });
  }

  isReady(host) {
    const [ca, token] = [host.disk.read("/root/cdk/ca.crt"), this.#bootstraps.get(host)?.().token];
    const request = {
      url: "https://127.0.0.1:6443/readyz",
      tls: { ca },
      headers: { authorization: `Bearer ${token}` },
    };
    return host.isOn && this.network.attempt(host, request)?.status === 200;
  }

  #start(host, webhook) {
    const flags = readFlags(host, "kube-apiserver");
    if (!flags) return;
    const read = (flag) => host.disk.read(flags[flag]);
    const [servers, etcdCa] = [flags["etcd-servers"].split(",").map(readHttpsUrl), read("etcd-cafile")];
    if (flags["advertise-address"].includes(":") !== flags["service-cluster-ip-range"].split(",")[0].includes(":")) {
      throw new Error("Error: service IP family must match public address family");
    }
    refuseUnknownFlag(flags);
    const clientCa = () => read("client-ca-file");
    this.watchers.signingKey(readKey(host, flags["service-account-signing-key-file"]));
    const files = { cert: flags["tls-cert-file"], key: flags["tls-private-key-file"] };
    const gitVersion = `v${installedSnap(host, "kube-apiserver").version}`;
    // The watch cache follows the data that the server first met, and nothing tells it of a restore.
    let cache;
    this.network.listen(
      host,
      6443,
      following(host, files, (request) => {
        const storage = servers
          .map((server) => [server, this.network.dial(host, server)])
          .find(
            ([{ address }, etcd]) =>
              etcd?.cluster.hasQuorum &&
              !etcd.member.isLearner &&
              isTrusted(etcd, etcdCa, address) &&
              etcd.admits({ cert: read("etcd-certfile"), key: read("etcd-keyfile") }),
          );
        if (this.isDown || !storage) return json(503, { message: "etcdserver: request timed out" });
        if (request.tls.cert && request.path === "/readyz")
          return json(verifyPair(request.tls, clientCa())?.isForClient ? 200 : 401, {});
        const { objects, alarms } = storage[1].cluster;
        cache ??= objects;
        if (alarms.length > 0 && /^P/.test(request.method) && !request.path.endsWith("reviews"))
          return json(500, { message: "etcdserver: mvcc: database space exceeded" });
        const token = request.headers?.authorization?.replace("Bearer ", "");
        const signIn = (store) => authenticate(store, webhook(), token, host.clock.now());
        const user = signIn(cache) ?? (cache !== objects && signIn(objects));
        if (!user) return json(401, { message: "Unauthorized" });
        if (request.path === "/version") return json(200, { gitVersion });
        const before = this.versions.latest;
        const response = this.#serve(request.path.includes("resourceVersion=") ? cache : objects, user, request, flags);
        if (request.method !== "GET" && this.versions.latest !== before) storage[1].cluster.acknowledgeWrite();
        return response;
      }),
    );
  }

  #serve(objects, signedIn, { method, path: target, headers, body }, flags) {
    const [path, query] = target.split("?");
    const isPosing = headers["impersonate-user"] && signedIn.groups.includes("system:masters");
    const who = isPosing ? { user: headers["impersonate-user"], groups: [headers["impersonate-group"]] } : signedIn;
    const { user, groups } = who;
    if (["/readyz", "/api", "/metrics"].includes(path)) return json(200, { user });
    if (path.endsWith("/selfsubjectreviews")) return json(201, { status: { userInfo: { username: user, groups } } });
    const object = body && JSON.parse(body);
    const key = method === "POST" ? `${path}/${object.metadata.name}` : path;
    const search = new URLSearchParams(query);
    const attributes = attributesOf(method, path, search);
    const stored = objects.get(key);
    const isApply = headers["content-type"]?.includes("apply-patch");
    const verbs = [attributes.verb, ...(isApply && !stored ? ["create"] : [])];
    if (!verbs.every((verb) => isAuthorized(objects, who, { ...attributes, verb })))
      return json(403, { message: `${user} may not ${method} ${key}` });
    // FakePods takes it from here.
    if (attributes.resource === "pods/eviction") return json(200, {});

    const store = (wanted) => {
      const hasPolicies = !flags["disable-admission-plugins"]?.includes("ValidatingAdmissionPolicy");
      const message =
        restrictNode(who, attributes, wanted, stored) ??
        (hasPolicies && applyPolicies(objects, who, attributes, wanted, stored));
      if (message) return json(403, { message });
      return search.has("dryRun") ? json(200, wanted) : this.#store(objects, key, wanted);
    };
    if (Number(search.get("resourceVersion")) > this.versions.latest)
      return json(504, { message: "Too large resource version" });
    if (method === "GET" && COLLECTION.test(path)) return this.#list(listAt(objects, path), search);

    if (method === "POST") {
      if (!/^[a-z0-9][a-z0-9.-]{0,252}$/.test(object.metadata.name))
        return json(422, { message: "metadata.name: Invalid value" });
      return stored ? json(409, { message: "already exists" }) : store(object);
    }
    // Server-side apply, without its ownership of fields.
    if (!stored && isApply) return store(object);
    if (!stored) return json(404, { message: "not found" });

    const conflict = this.versions.conflict(stored, method === "DELETE" ? object?.preconditions : object?.metadata);
    if (conflict) return conflict;
    if (method === "PUT") return store(object);
    if (method === "PATCH") return store(mergePatch(stored, object));
    const response = json(200, this.versions.show(stored));
    if (method === "DELETE") this.#delete(objects, key);
    return response;
  }

  #list(objects, search) {
    const { items, metadata } = pageOf(objects, search);
    const shown = items.map((item) => this.versions.show(item));
    return json(200, { items: shown, metadata: { ...metadata, resourceVersion: `${this.versions.latest}` } });
  }

  #store(objects, key, wanted) {
    const stored = objects.get(key);
    objects.set(key, this.versions.write(wanted, stored));
    return json(stored ? 200 : 201, this.versions.show(objects.get(key)));
  }

  #delete(objects, key) {
    this.watchers.object(key, objects.get(key));
    objects.delete(key);
    this.versions.latest++;
    if (!/^\/api\/v1\/namespaces\/[^/]+$/.test(key)) return;
    for (const other of objects.keys()) if (other.includes(`${key.slice("/api/v1".length)}/`)) objects.delete(other);
  }
}

/** As the webhook does. It follows the file of the bootstrap token, which never expires. */
function authenticate(objects, { bootstrap, isRevoked, storeKeys } = {}, token, now) {
  if (!bootstrap || !token) return undefined;
  const keys = storeKeys();
  if (token === bootstrap().token) return { user: bootstrap().user, groups: ["system:masters"] };
  if (isRevoked(token)) return undefined;
  const [password, digest] = [btoa(token), digestOf(token)];
  const holdsIt = (secret) =>
    secret.data?.sealed
      ? (secret.metadata.labels?.[DIGEST_LABEL] ?? digest) === digest && fromSecret(secret, keys)?.value === token
      : secret.data?.password === password && keys.includes("plain");
  for (const [path, secret] of objects) {
    if (secret.type !== TOKEN_TYPE || !holdsIt(secret) || !path.startsWith(`${SECRETS}/`)) continue;
    const expiry = secret.metadata.annotations?.["juju.is/expires-at"];
    if (expiry === undefined || Date.parse(expiry) > now) return decodeToken(secret);
  }
  return undefined;
}
