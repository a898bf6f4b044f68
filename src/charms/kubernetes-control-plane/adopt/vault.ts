/** What the Python charm leaves of its access to Vault. */
import { hash } from "node:crypto";
import * as v from "valibot";
import { type Bag, readPythonState } from "../../../juju/index.ts";
import { SetupError } from "../../../machine/command.ts";
import { ensureFile, PRIVATE } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";

/** A Python leader sets this in peer data once it has made a key, and Python units encrypt as soon as they see one. */
export const showsPythonKey = (bag: Bag): boolean => "vault-kv-nonce" in bag;

/** How the Python charm tells a wrapping token that it has spent. */
export const markOf = (token: string): string => hash("md5", JSON.stringify(token));

const storedState = v.object({ secret_id: v.string(), token_hash: v.nullish(v.string()) });

const vaultlockerConf = ({ model }: ControlPlane) => `/var/lib/charm/${model.app.name}/vaultlocker.conf`;
const setting = (name: string) => new RegExp(`^${name} = (.*)$`, "m");

export async function readPythonAccess(context: ControlPlane) {
  const conf = context.host.files.read(vaultlockerConf(context)) ?? "";
  const state = await readPythonState(context, ["layer.vault-kv"]).catch((error): Record<string, unknown> => {
    if (!(error instanceof SetupError && conf)) throw error;
    context.log.warn(`${error.message}; going by ${vaultlockerConf(context)}`);
    return {};
  });
  const text = (value: unknown) => (typeof value === "string" ? value : undefined);
  const ops = Object.values(state).find((value) => v.is(storedState, value));
  const spent = text(ops?.token_hash ?? state["reactive.data_changed.layer.vault-kv.token"]);
  return {
    roleId: setting("approle").exec(conf)?.[1],
    secretId: ops?.secret_id ?? setting("secret_id").exec(conf)?.[1] ?? text(state["layer.vault-kv.secret_id"]),
    spent: spent ? [spent] : [],
  };
}

export const hasVaultlocker = (context: ControlPlane): boolean => !!context.host.files.stat(vaultlockerConf(context));

type Login = { servers: readonly { url: string }[]; roleId: string; secretId: string };

/** Lets vaultlocker open its volume at the next boot. Another role means another Vault, which lacks the volume's key. */
export function keepVaultlockerCurrent(context: ControlPlane, { servers, roleId, secretId }: Login): void {
  const { files } = context.host;
  const path = vaultlockerConf(context);
  const conf = files.read(path);
  if (!conf || setting("approle").exec(conf)?.[1] !== roleId) return;
  const urls = servers.map(({ url }) => url);
  const url = urls.find((each) => each === setting("url").exec(conf)?.[1]) ?? urls[0];
  const content = conf
    .replace(setting("url"), () => `url = ${url}`)
    .replace(setting("secret_id"), () => `secret_id = ${secretId}`);
  if (content !== conf) ensureFile(files, { path, content, mode: PRIVATE });
}
