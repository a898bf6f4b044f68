import { JujuError } from "./errors.ts";
import { newSecret, parseUri, pruneRevisions, removeSecret, storeSecret, updateSecret } from "./secrets.ts";
import type { Data, Secret, SecretMetadata } from "./state.ts";
import type { World } from "./world.ts";

export interface UserSecretOptions {
  /** What operators call it, in place of its URI. Charms never see it. */
  readonly name?: string | undefined;
  readonly description?: string | undefined;
  /** Whether Juju removes each old revision once no unit tracks it. */
  readonly autoPrune?: boolean | undefined;
}

const MAX_SIZE = 1_000_000;

const named = (world: World, name: string) =>
  [...world.secrets.values()].find(({ owner, metadata }) => !owner && metadata.label === name);

/** Any secret by its URI, or a user's by its name. */
export function findSecret(world: World, reference: string): Secret {
  const id = parseUri(reference)?.id;
  const secret = id ? world.secrets.get(id) : named(world, reference);
  if (!secret) throw new JujuError(`secret "${id ?? reference}" not found`);
  return secret;
}

function userSecret(world: World, reference: string): Secret {
  const secret = findSecret(world, reference);
  if (secret.owner) throw new JujuError("permission denied");
  return secret;
}

/** The value of a key that ends in `#base64` is encoded already. */
function encode(content: Data): Data | undefined {
  const entries = Object.entries(content).map(([spec, value]) => {
    const key = spec.replace(/#base64$/, "");
    if (!/^[a-z](-?[a-z0-9]){2,}$/.test(key)) throw new JujuError(`key "${key}" not valid`);
    return [key, Buffer.from(value, key === spec ? "utf8" : "base64").toString("base64")] as const;
  });
  const size = entries.reduce((total, [, value]) => total + value.length, 0);
  if (size > MAX_SIZE) throw new JujuError(`secret content too large: ${size} bytes`);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function metadataFrom(
  world: World,
  secret: Secret,
  { name, description, autoPrune }: UserSecretOptions,
): SecretMetadata {
  if (name && (named(world, name) ?? secret) !== secret)
    throw new JujuError(`secret with name "${name}" already exists`);
  return {
    ...(name && { label: name }),
    ...(description && { description }),
    ...(autoPrune !== undefined && { autoPrune }),
  };
}

export function addUserSecret(world: World, content: Data, options: UserSecretOptions): Secret {
  const secret = newSecret(world, world.defaultModel, undefined);
  const [metadata, encoded] = [metadataFrom(world, secret, options), encode(content)];
  if (!encoded) throw new JujuError("missing secret value or filename");
  storeSecret(world, secret);
  updateSecret(world, secret, metadata, encoded);
  return secret;
}

export function updateUserSecret(world: World, reference: string, content: Data, options: UserSecretOptions): void {
  const secret = userSecret(world, reference);
  const [metadata, encoded] = [metadataFrom(world, secret, options), encode(content)];
  if (!encoded && Object.keys(metadata).length === 0)
    throw new JujuError("at least one attribute to update must be specified");
  updateSecret(world, secret, metadata, encoded);
  pruneRevisions(world, secret);
}

export function setUserGrants(world: World, reference: string, names: readonly string[], isGranted: boolean): void {
  const { grants } = userSecret(world, reference);
  for (const application of names.map((name) => world.application(name))) {
    if (isGranted) grants.set(application, undefined);
    else grants.delete(application);
  }
}

export function removeUserSecret(world: World, reference: string, revision: number | undefined): void {
  const secret = userSecret(world, reference);
  if (revision && !secret.revisions.has(revision))
    throw new JujuError(`secret revision ${secret.id}/${revision} not found`);
  removeSecret(world, secret, revision ? [revision] : undefined);
}
