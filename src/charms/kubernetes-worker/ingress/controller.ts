import type { KubernetesObject } from "@kubernetes/client-node";
import { waiting } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import type { Clock } from "../../../machine/host.ts";
import { poll } from "../../../machine/poll.ts";
import { DAEMON_SET_PREFIX, IngressObjects, type IngressSettings, MANAGED, pathOf } from "./objects.ts";

const PATIENCE_MS = 30_000;

/** Whether `live` has all that `wanted` says. The API server adds defaults, and people add keys of their own. */
function satisfies(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== "object" || wanted === null) return live === wanted;
  if (typeof live !== "object" || live === null) return false;
  if (Array.isArray(wanted) && wanted.length !== (live as unknown[]).length) return false;
  return Object.entries(wanted).every(([key, value]) => satisfies(Reflect.get(live, key), value));
}

/** One worker application's ingress-nginx, as the cluster holds it. */
export class IngressController {
  readonly #objects: IngressObjects;

  constructor(
    private readonly api: KubeClient,
    private readonly clock: Clock,
    private readonly app: string,
  ) {
    this.#objects = new IngressObjects(app);
  }

  /** Writes only the objects that differ. */
  async deploy(settings: IngressSettings): Promise<void> {
    const { namespace, secret } = this.#objects;
    const isUsable = async () => !(await this.#find(namespace))?.metadata?.deletionTimestamp;
    if (!(await poll(this.clock, PATIENCE_MS, isUsable))) {
      throw waiting(`Waiting for the old namespace ${namespace.metadata.name} to be deleted`);
    }
    for (const object of this.#objects.all(settings)) {
      if (!satisfies(await this.#find(object), object))
        await this.api.apply(pathOf(object), object, `juju-${this.app}`);
    }
    if (!settings.tls) await this.#deleteOwn(secret);
  }

  /**
   * Leaves alone a copy that someone runs by hand with `ingress` off. `isInherited` says that the Python charm, which
   * puts no mark on the namespace, had one deployed.
   */
  async remove({ isInherited }: { isInherited: boolean }): Promise<void> {
    const { namespace, daemonSet, clusterRole, clusterRoleBinding, ingressClass, ownLabel } = this.#objects;
    const { annotations, deletionTimestamp } = (await this.#find(namespace))?.metadata ?? {};
    if (deletionTimestamp || !(annotations?.[MANAGED] || isInherited)) return;

    // The DaemonSet goes first, so that of two applications that switch off together, one finds the class unused.
    for (const object of [daemonSet, clusterRoleBinding, clusterRole]) await this.#deleteOwn(object);
    if (await this.#isClassInUse()) {
      await this.api.patch(pathOf(ingressClass), { metadata: { labels: { [ownLabel]: null } } });
    } else {
      await this.#deleteOwn(ingressClass);
    }
    // Last, since its mark is what makes a later hook finish the job.
    await this.#deleteOwn(namespace);
  }

  async #isClassInUse(): Promise<boolean> {
    const sets = await this.api.list<KubernetesObject>("/apis/apps/v1/daemonsets", {
      labelSelector: "juju-application",
    });
    return sets.some(({ metadata }) => metadata?.name?.startsWith(DAEMON_SET_PREFIX) && !metadata.deletionTimestamp);
  }

  async #deleteOwn(object: KubernetesObject): Promise<void> {
    if ((await this.#find(object))?.metadata?.labels?.[this.#objects.ownLabel]) await this.api.delete(pathOf(object));
  }

  #find(object: KubernetesObject): Promise<KubernetesObject | undefined> {
    return this.api.get(pathOf(object));
  }
}
