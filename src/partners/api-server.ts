import { TLS } from "../kubernetes/paths.ts";
import type { HttpRequest, HttpResponse } from "../machine/host.ts";
import { installedSnap } from "../machine/snaps.ts";
import { readHttpsUrl } from "../net/url.ts";
import type { FakeHost } from "../testing/index.ts";
import { applyPolicies, attributesOf, type Identity, isAuthorized, restrictNode } from "./authorization.ts";
import { isEtcd } from "./etcd.ts";
import { json, type Network, type Request } from "./network.ts";
import { COLLECTION, listAt, mergePatch, type Objects, pageOf, type Stamp, type StoredObject } from "./objects.ts";
import { type Flags, following, readFlags, readKey, refuseUnknownFlag, requiredFlag } from "./reading.ts";
import { required } from "./required.ts";
import { isTrusted, verify } from "./tls.ts";
import { TokenWebhook } from "./token-webhook.ts";
import { Versions } from "./versions.ts";
import type { Watchers } from "./watchers.ts";

/** An object or a patch, or the options of a deletion. */
type Body = StoredObject & { readonly preconditions?: Stamp };

/** kube-apiserver with its token webhook: stores objects in the fake etcd, for those who may. */
export class FakeApiServers {
  isDown = false;
  readonly versions = new Versions();
  readonly #webhooks = new Map<FakeHost, TokenWebhook>();
  readonly #rootsAtStart = new Map<FakeHost, string | undefined>();

  constructor(
    readonly network: Network,
    readonly watchers: Watchers,
  ) {}

  attach(host: FakeHost): void {
    const webhook = new TokenWebhook(host, this.network);
    this.#webhooks.set(host, webhook);
    host.systemd.attach("snap.kube-apiserver.daemon", {
      start: () => this.#start(host, webhook),
      stop: () => this.network.close(host, 6443),
    });
    host.onCommand("systemctl", ([verb = "", unit], { next }) => {
      if (/^(stop|restart)$/.test(verb) && unit?.includes("kube-apiserver")) this.watchers.stopping(host);
      return next();
    });
  }

  isReady(host: FakeHost): boolean {
    const request: HttpRequest = {
      method: "GET",
      url: "https://127.0.0.1:6443/readyz",
      headers: { authorization: `Bearer ${this.#webhooks.get(host)?.bootstrapToken()}` },
    };
    // A server goes on serving when that file is damaged.
    const roots = [host.disk.read(TLS.ca) ?? "", this.#rootsAtStart.get(host) ?? ""];
    return host.isOn && roots.some((ca) => this.network.attempt(host, { ...request, tls: { ca } })?.status === 200);
  }

  #start(host: FakeHost, webhook: TokenWebhook): void {
    const flags = readFlags(host, "kube-apiserver");
    if (!flags) return;
    const flag = (name: string) => requiredFlag(flags, name);
    const read = (name: string) => host.disk.read(flag(name));
    const [servers, etcdCa] = [
      flag("etcd-servers")
        .split(",")
        .flatMap((url) => readHttpsUrl(url) ?? []),
      read("etcd-cafile"),
    ];
    if (flag("advertise-address").includes(":") !== flag("service-cluster-ip-range").split(",")[0]?.includes(":")) {
      throw new Error("Error: service IP family must match public address family");
    }
    refuseUnknownFlag(flags);
    this.#rootsAtStart.set(host, host.disk.read(TLS.ca));
    const clientCa = () => read("client-ca-file");
    this.watchers.signingKey(readKey(host, flag("service-account-signing-key-file")));
    const files = { cert: flag("tls-cert-file"), key: flag("tls-private-key-file") };
    const gitVersion = `v${required(installedSnap(host, "kube-apiserver"), "kube-apiserver snap").version}`;
    const findStorage = () =>
      servers
        .flatMap((server) => {
          const etcd = this.network.dial(host, server);
          return isEtcd(etcd) ? { etcd, address: server.address } : [];
        })
        .find(
          ({ etcd, address }) =>
            etcd.cluster.hasQuorum &&
            !etcd.member.isLearner &&
            isTrusted(etcd, etcdCa, address) &&
            etcd.admits({ cert: read("etcd-certfile"), key: read("etcd-keyfile") }),
        )?.etcd.cluster;
    // The watch cache follows the data that the server first met, and nothing tells it of a restore.
    let cache: Objects | undefined;
    this.network.listen(
      host,
      6443,
      following(host, files, (request) => {
        const storage = findStorage();
        if (this.isDown || !storage) return json(503, { message: "etcdserver: request timed out" });
        if (request.tls?.cert && request.path === "/readyz")
          return json(verify(request.tls, clientCa())?.isForClient ? 200 : 401, {});
        const { objects, alarms } = storage;
        cache ??= objects;
        if (alarms.length > 0 && /^P/.test(request.method) && !request.path.endsWith("reviews"))
          return json(500, { message: "etcdserver: mvcc: database space exceeded" });
        const token = request.headers?.authorization?.replace("Bearer ", "");
        const signIn = (store: Objects) => webhook.authenticate(store, token);
        const user = signIn(cache) ?? (cache !== objects && signIn(objects));
        if (!user) return json(401, { message: "Unauthorized" });
        if (request.path === "/version") return json(200, { gitVersion });
        const before = this.versions.latest;
        const response = this.#serve(request.path.includes("resourceVersion=") ? cache : objects, user, request, flags);
        if (request.method !== "GET" && this.versions.latest !== before) storage.acknowledgeWrite();
        return response;
      }),
    );
  }

  #serve(objects: Objects, signedIn: Identity, request: Request, flags: Flags): HttpResponse {
    const { method, path: target, headers = {}, body } = request;
    const [path = "", query] = target.split("?");
    const { "impersonate-user": posedUser, "impersonate-group": posedGroup } = headers;
    const isPosing = posedUser && signedIn.groups.includes("system:masters");
    const who = isPosing ? { user: posedUser, groups: posedGroup ? [posedGroup] : [] } : signedIn;
    const { user, groups } = who;
    if (["/readyz", "/api", "/metrics"].includes(path)) return json(200, { user });
    if (path.endsWith("/selfsubjectreviews")) return json(201, { status: { userInfo: { username: user, groups } } });
    const sent: Body | undefined = body ? JSON.parse(body) : undefined;
    const object = () => required(sent, `body in ${method} ${path}`);
    const key = method === "POST" ? `${path}/${object().metadata.name}` : path;
    const search = new URLSearchParams(query);
    const attributes = attributesOf(method, path, search);
    const stored = objects.get(key);
    const isApply = headers["content-type"]?.includes("apply-patch");
    const verbs = [attributes.verb, ...(isApply && !stored ? ["create"] : [])];
    if (!verbs.every((verb) => isAuthorized(objects, who, { ...attributes, verb })))
      return json(403, { message: `${user} may not ${method} ${key}` });
    // FakePods takes it from here.
    if (attributes.resource === "pods/eviction") return json(200, {});

    const store = (wanted: StoredObject) => {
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
      if (!/^[a-z0-9][a-z0-9.-]{0,252}$/.test(object().metadata.name))
        return json(422, { message: "metadata.name: Invalid value" });
      return stored ? json(409, { message: "already exists" }) : store(object());
    }
    // Server-side apply, without its ownership of fields.
    if (!stored && isApply) return store(object());
    if (!stored) return json(404, { message: "not found" });

    const conflict = this.versions.conflict(stored, method === "DELETE" ? sent?.preconditions : sent?.metadata);
    if (conflict) return conflict;
    if (method === "PUT") return store(object());
    if (method === "PATCH") return store(mergePatch(stored, object()));
    const response = json(200, this.versions.show(stored));
    if (method === "DELETE") this.#delete(objects, key, stored);
    return response;
  }

  #list(objects: readonly StoredObject[], search: URLSearchParams): HttpResponse {
    const { items, metadata } = pageOf(objects, search);
    const shown = items.map((item) => this.versions.show(item));
    return json(200, { items: shown, metadata: { ...metadata, resourceVersion: `${this.versions.latest}` } });
  }

  #store(objects: Objects, key: string, wanted: StoredObject): HttpResponse {
    const stored = objects.get(key);
    const written = this.versions.write(wanted, stored);
    objects.set(key, written);
    return json(stored ? 200 : 201, this.versions.show(written));
  }

  #delete(objects: Objects, key: string, stored: StoredObject): void {
    this.watchers.object(key, stored);
    objects.delete(key);
    this.versions.latest++;
    if (!/^\/api\/v1\/namespaces\/[^/]+$/.test(key)) return;
    for (const other of objects.keys()) if (other.includes(`${key.slice("/api/v1".length)}/`)) objects.delete(other);
  }
}
