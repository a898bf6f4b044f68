import type { FakeHost } from "../testing/index.ts";
import type { Member } from "./etcd-cluster.ts";
import type { StoredObject } from "./objects.ts";

/** What the fakes call at the moments when a test may want to check something. */
export interface Watchers {
  /** As etcd removes a member. */
  member(member: Member): void;
  /** As an API server deletes an object. */
  object(path: string, object: StoredObject): void;
  /** As an API server loads the key that signs service accounts' tokens. */
  signingKey(key: string): void;
  /** As an API server is told to stop. */
  stopping(host: FakeHost): void;
}
