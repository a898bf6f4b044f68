import { isDeepStrictEqual } from "node:util";
import { json } from "./network.ts";

const withoutStamp = ({ metadata: { uid: _uid, resourceVersion: _version, ...metadata } = {}, ...rest }) => ({
  ...rest,
  metadata,
});

/**
 * The `uid` and `resourceVersion` of stored objects. They are kept aside, so that a test can play another client: an
 * object that it changes in place has a new version when next read, and one that it puts in the store is a new object.
 */
export class Versions {
  /** Counts every write, as etcd does. */
  latest = 0;
  #stamps = new WeakMap();

  /** The object as a client sees it. */
  show(object) {
    const { uid, resourceVersion } = this.#stampOf(object);
    return { ...object, metadata: { ...object.metadata, uid, resourceVersion } };
  }

  /** The refusal of a write that was meant for another object of this name, or for an earlier version. */
  conflict(stored, expected) {
    const stamp = this.#stampOf(stored);
    const field = ["uid", "resourceVersion"].find((name) => expected?.[name] && expected[name] !== stamp[name]);
    return field && json(409, { reason: "Conflict", message: `the object has been modified: its ${field} differs` });
  }

  /** What to store when a client writes `wanted`, perhaps over `stored`. A write that changes nothing is not made. */
  write(wanted, stored?) {
    const object = withoutStamp(wanted);
    if (stored && isDeepStrictEqual(object, withoutStamp(stored))) return stored;
    this.#stamp(object, stored && this.#stampOf(stored).uid);
    return object;
  }

  #stampOf(object) {
    const known = this.#stamps.get(object);
    return known?.text === JSON.stringify(object) ? known : this.#stamp(object, known?.uid ?? object.metadata?.uid);
  }

  #stamp(object, uid) {
    const resourceVersion = `${++this.latest}`;
    const stamp = { uid: uid ?? `uid-${resourceVersion}`, resourceVersion, text: JSON.stringify(object) };
    this.#stamps.set(object, stamp);
    return stamp;
  }
}
