import { json } from "../../../src/partners/network.ts";
import { NODES } from "../../../src/partners/objects.ts";
import { interceptApiServers } from "./intercept.ts";

const PODS = "/api/v1/namespaces/default/pods";

/** Pods that can be evicted. One goes only while its Node's kubelet runs, and its budget allows. */
export class FakePods {
  /** The names of the pods that a disruption budget holds. */
  guarded = new Set();
  /** Each pod that was evicted, and whether its Node was cordoned by then. */
  evictions = [];

  constructor(daemons) {
    this.daemons = daemons;
    interceptApiServers(daemons, () => (request, next) => {
      const response = next(request);
      const [, pod] = (response.status === 200 && /^(.*)\/eviction$/.exec(request.path)) || [];
      return pod ? this.#evict(pod, JSON.parse(request.body)) : response;
    });
  }

  add(name, nodeName, { kind = "ReplicaSet", phase = "Running", volumes = [] } = {}) {
    const metadata = {
      name,
      namespace: "default",
      uid: name,
      ownerReferences: kind ? [{ kind, controller: true }] : [],
    };
    this.daemons.objects.set(`${PODS}/${name}`, { metadata, spec: { nodeName, volumes }, status: { phase } });
  }

  on(node) {
    return [...this.daemons.objects].flatMap(([path, pod]) =>
      path.startsWith(PODS) && pod.spec?.nodeName === node ? pod : [],
    );
  }

  #evict(path, { deleteOptions }) {
    const { api, objects, hosts } = this.daemons;
    const { metadata, spec } = objects.get(path) ?? {};
    if (!metadata) return json(404, { message: "not found" });
    if (this.guarded.has(metadata.name)) return json(429, { message: "it would violate the pod's disruption budget" });
    const conflict = api.versions.conflict(objects.get(path), deleteOptions?.preconditions);
    if (conflict) return conflict;
    this.evictions.push([metadata.name, !!objects.get(`${NODES}/${spec.nodeName}`)?.spec.unschedulable]);
    metadata.deletionTimestamp = "2026-01-01T00:00:00Z";
    const host = hosts.find((each) => each.hostname() === spec.nodeName);
    if (host.isOn && host.systemd.isActive("snap.kubelet.daemon")) objects.delete(path);
    return json(201, { status: "Success" });
  }
}
