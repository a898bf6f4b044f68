import { posix } from "node:path";
import { ActionFailure, param } from "../../../juju/index.ts";
import type { Host } from "../../../machine/host.ts";
import { type LocalMember, localMember } from "../daemon.ts";

/** Actions need no step, so they work on a unit that is blocked. */
export function requireMember(host: Host): LocalMember {
  const member = localMember(host);
  if (!member) throw new ActionFailure("This unit runs no member yet: see juju status");
  return member;
}

export const directoryParam = (description: string, directory: string) =>
  param.string({
    description,
    default: directory,
    parse(path) {
      if (!/^\/\P{Cc}*$/u.test(path)) throw new Error(`"${path}" is not an absolute path (such as ${directory})`);
      return posix.resolve(path);
    },
  });
