import { runTo, SetupError } from "./command.ts";
import type { Files, Host, Owner } from "./host.ts";

const entryIn = (files: Files, database: string, name: string) =>
  files
    .read(database)
    ?.split("\n")
    .find((line) => line.startsWith(`${name}:`));

/** Makes a system user that cannot log in, with a group of the same name, unless the machine has that user. */
export async function ensureUser(host: Host, name: string): Promise<void> {
  if (entryIn(host.files, "/etc/passwd", name)) return;
  const flags = [
    "--system",
    "--user-group",
    "--no-create-home",
    "--home-dir=/nonexistent",
    "--shell=/usr/sbin/nologin",
  ];
  await runTo(`add the user ${name}`, host, ["useradd", ...flags, "--", name]);
}

/** The numbers of `user` or `user:group`, who is to own `path`. */
export function findOwner(files: Files, owner: string, path: string): Owner {
  function idsOf(kind: string, database: string, name: string) {
    const entry = entryIn(files, database, name);
    if (!entry) throw new SetupError(`Cannot write ${path}: the machine has no ${kind} named "${name}"`);
    return entry.split(":").slice(2, 4).map(Number) as [number, number];
  }
  const [user = "", group] = owner.split(":");
  const [uid, gid] = idsOf("user", "/etc/passwd", user);
  return { uid, gid: group ? idsOf("group", "/etc/group", group)[0] : gid };
}
