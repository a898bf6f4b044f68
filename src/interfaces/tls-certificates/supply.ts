/** What a requirer wants of a CA, and what it has from one, in either format. */
import type { Unmet } from "../../juju/index.ts";
import type { Subject } from "../../pki/certificate.ts";
import type { Identity } from "../../pki/store.ts";
import type { Role } from "./wire.ts";

export interface IdentityRequest extends Subject {
  /** For the charms of a Kubernetes cluster, whose names easyrsa keeps apart. Any other leaves it out. */
  readonly role?: Role;
  /** The user of the client pair. A unit without one signs in nowhere, and its server pair fills that place. */
  readonly clientName?: string;
  /** Those of a node's names that the other units of its application may have too. */
  readonly shared?: readonly string[];
}

export type Pairs = Omit<Identity, "ca">;

export interface Supply {
  /** What the CA wants trusted, if it has said. */
  readonly roots?: string | undefined;
  /** Once it has answered this very request. */
  readonly pairs?: Pairs | undefined;
  /** What it wants confirmed. */
  readonly challenge?: string | undefined;
  /** The roots of the CA that is taking over from it, as signed by its own. */
  readonly bridge?: string | undefined;
  /** Why there are no pairs, if it is more than a matter of time. */
  readonly problem?: Unmet | undefined;
}
