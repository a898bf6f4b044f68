import { isDeepStrictEqual } from "node:util";
import type { HttpResponse } from "../machine/host.ts";
import { json } from "./network.ts";
import type { Stamp, StoredObject } from "./objects.ts";

/** `text` is the object as it was when it got this stamp. */
type KnownStamp = Required<Stamp> & { readonly text: string };

function withoutStamp({ metadata: stamped, ...rest }: StoredObject): StoredObject {
  // A client may send no metadata at all.
  const { uid: _uid, resourceVersion: _version, ...metadata } = { ...stamped };
  return { ...rest, metadata };
}

/**
 * The `uid` and `resourceVersion` of stored objects. They are kept aside, so that a test can play another client: an
 * object that it changes in place has a new version when next read, and one that it puts in the store is a new object.
 */
export class Versions {
  /** Counts every write, as etcd does. */
  latest = 0;
  readonly #stamps = new WeakMap<StoredObject, KnownStamp>();

  /** The object as a client sees it. */
  show(object: StoredObject): StoredObject {
    const { uid, resourceVersion } = this.#stampOf(object);
    return { ...object, metadata: { ...object.metadata, uid, resourceVersion } };
  }

  /** The refusal of a write that was meant for another object of this name, or for an earlier version. */
  conflict(stored: StoredObject, expected: Stamp | undefined): HttpResponse | undefined {
    const stamp = this.#stampOf(stored);
    const field = (["uid", "resourceVersion"] as const).find(
      (name) => expected?.[name] && expected[name] !== stamp[name],
    );
    return field && json(409, { reason: "Conflict", message: `the object has been modified: its ${field} differs` });
  }

  /** What to store when a client writes `wanted`, perhaps over `stored`. A write that changes nothing is not made. */
  write(wanted: StoredObject, stored?: StoredObject): StoredObject {
    const object = withoutStamp(wanted);
    if (stored && isDeepStrictEqual(object, withoutStamp(stored))) return stored;
    this.#stamp(object, stored && this.#stampOf(stored).uid);
    return object;
  }

  #stampOf(object: StoredObject): KnownStamp {
    const known = this.#stamps.get(object);
    return known?.text === JSON.stringify(object) ? known : this.#stamp(object, known?.uid ?? object.metadata?.uid);
  }

  #stamp(object: StoredObject, uid: string | undefined): KnownStamp {
    const resourceVersion = `${++this.latest}`;
    const stamp = { uid: uid ?? `uid-${resourceVersion}`, resourceVersion, text: JSON.stringify(object) };
    this.#stamps.set(object, stamp);
    return stamp;
  }
}
