/** The kernel's tables of TCP sockets, which cost no process to read. */
import type { Host } from "./host.ts";

const [ESTABLISHED, LISTENING] = ["01", "0A"];

function sockets({ files }: Host, wanted: string) {
  const table = ["tcp", "tcp6"].map((name) => files.read(`/proc/net/${name}`) ?? "").join("");
  return [...table.matchAll(/^ *\d+: (\w+):(\w{4}) (\w+):\w{4} (\w\w) /gm)].flatMap(
    ([, local, port = "", remote, state]) =>
      state === wanted ? { port: Number.parseInt(port, 16), isFromAfar: local !== remote } : [],
  );
}

export const listeningPorts = (host: Host): number[] => sockets(host, LISTENING).map(({ port }) => port);

/** The program that listens there, if any does. Only then does it cost a process. */
export async function holderOfPort(host: Host, port: number): Promise<string | undefined> {
  if (!listeningPorts(host).includes(port)) return undefined;
  const { stdout } = await host.run("ss", ["--listening", "--tcp", "--processes", `sport = :${port}`]);
  return /users:\(\("([^"]+)"/.exec(stdout)?.[1];
}

/** Whether another machine is connected to the port. */
export const hasClients = (host: Host, port: number): boolean =>
  sockets(host, ESTABLISHED).some((socket) => socket.port === port && socket.isFromAfar);
