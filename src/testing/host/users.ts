import { type CommandResult, fail } from "./command.ts";
import type { FakeFiles } from "./files.ts";

/** `useradd --system --user-group NAME`. System ids count down from 999. */
export function addUser(disk: FakeFiles, name: string): CommandResult {
  const [users, groups] = [disk.read("/etc/passwd") ?? "", disk.read("/etc/group") ?? ""];
  if (!/^[a-z_][a-z0-9_-]{0,31}$/.test(name)) return fail(3, `useradd: invalid user name '${name}'`);
  if (users.split("\n").some((line) => line.startsWith(`${name}:`)))
    return fail(9, `useradd: user '${name}' already exists`);
  let id = 999;
  while (`${users}${groups}`.includes(`:x:${id}:`)) id--;
  disk.write("/etc/passwd", `${users}${name}:x:${id}:${id}::/nonexistent:/usr/sbin/nologin\n`);
  disk.write("/etc/group", `${groups}${name}:x:${id}:\n`);
  return undefined;
}
