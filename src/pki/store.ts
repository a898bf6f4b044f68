import { ensureFile, PRIVATE, PUBLIC } from "../machine/files.ts";
import type { Files } from "../machine/host.ts";
import { type KeyPair, verifyPair } from "./certificate.ts";

/** A unit's TLS material, as PEM. */
export interface Identity {
  readonly ca: string;
  readonly server: KeyPair;
  readonly client: KeyPair;
}

/** Where an identity is kept in `directory`. Other charms read these paths. */
export function identityPaths(directory: string): Identity {
  const pair = (name: string) => ({ cert: `${directory}/${name}.crt`, key: `${directory}/${name}.key` });
  return { ca: `${directory}/ca.crt`, server: pair("server"), client: pair("client") };
}

export function saveIdentity(files: Files, directory: string, identity: Identity): void {
  const paths = identityPaths(directory);
  ensureFile(files, { path: paths.ca, content: identity.ca, mode: PUBLIC });
  for (const role of ["server", "client"] as const) {
    ensureFile(files, { path: paths[role].key, content: identity[role].key, mode: PRIVATE });
    ensureFile(files, { path: paths[role].cert, content: identity[role].cert, mode: PUBLIC });
  }
}

/** Undefined unless the files are all there and belong together. */
export function loadIdentity(files: Files, directory: string): Identity | undefined {
  const paths = identityPaths(directory);
  const load = ({ cert, key }: KeyPair) => ({ cert: files.read(cert) ?? "", key: files.read(key) ?? "" });
  const identity = { ca: files.read(paths.ca) ?? "", server: load(paths.server), client: load(paths.client) };
  return verifyPair(identity.server, identity.ca) && verifyPair(identity.client, identity.ca) ? identity : undefined;
}
