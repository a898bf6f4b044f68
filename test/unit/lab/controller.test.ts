import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Planner } from "../../../lab/src/controller/planner.ts";
import { Retries } from "../../../lab/src/controller/retries.ts";
import { remote, serveMethods } from "../../../lab/src/controller/rpc.ts";
import { ask } from "../../../lab/src/controller/socket.ts";
import { serveTools } from "../../../lab/src/controller/tool-server.ts";
import { Trace } from "../../../lab/src/controller/trace.ts";
import { folderWith } from "./support.ts";

test("machines take queued shapes in turn, and no address is given twice", () => {
  const planner = new Planner("ipv4", "0123456789");
  planner.shapeNext({ hostname: "first", addresses: ["10.77.0.10", "fd77::0a"] });
  expect(() => planner.shapeNext({ addresses: ["fd77::a"] })).toThrow("already belongs");
  expect(() => planner.shapeNext({ addresses: ["192.0.2.1"] })).toThrow("outside the lab's network");
  expect(planner.plan("0")).toMatchObject({ hostname: "first", addresses: ["10.77.0.10", "fd77::a"] });
  planner.release("0");
  expect(planner.plan("1")).toMatchObject({ hostname: "juju-456789-1", addresses: ["10.77.0.11"] });
});

test("addresses from 100 up stay free", () => {
  const planner = new Planner("ipv6", "uuid");
  const addresses = Array.from({ length: 90 }, (_, index) => planner.plan(`${index}`).addresses[0]);
  expect(addresses.at(-1)).toBe("fd77::99");
  expect(() => planner.plan("90")).toThrow("network is full");
});

test("retries back off from 5 seconds to 5 minutes, and start over after a success", () => {
  vi.useFakeTimers();
  vi.spyOn(Math, "random").mockReturnValue(0.5);
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  const retry = vi.fn();
  const retries = new Retries(retry);
  const nextDelay = () => {
    const start = Date.now();
    retries.failed("a/0");
    vi.runAllTimers();
    return (Date.now() - start) / 1000;
  };
  expect(Array.from({ length: 8 }, nextDelay)).toEqual([5, 10, 20, 40, 80, 160, 300, 300]);
  retries.failed("a/0");
  retries.forget("a/0");
  expect(nextDelay()).toBe(5);
  expect(retry).toHaveBeenCalledTimes(9);
});

test("a service's start belongs to the hook that was running on its machine", async () => {
  const trace = new Trace();
  trace.add({ seq: 2, commits: 0 }, { machine: "1", start: 10, end: 20 });
  trace.add({ seq: 1, commits: 3 }, { machine: "0", start: 5, end: 25 });
  const starts = [
    { unit: "during.service", at: 15 },
    { unit: "after.service", at: 26 },
  ];
  await trace.readJournal({ name: "0", serviceStarts: async () => starts });
  expect(trace.lines(30)).toEqual([
    { seq: 1, writes: 3, ms: 20, restarts: ["during.service"] },
    { seq: 2, writes: 0, ms: 10, restarts: [] },
  ]);
});

test("a client gets the server's values and errors, and an explanation of its silence", async () => {
  const path = join(folderWith(), "socket");
  const client = remote(path, () => "nobody there");
  await expect(client.date(0)).rejects.toThrow("nobody there");
  const server = await serveMethods(path, { date: (ms) => new Date(ms), fail: () => Promise.reject(new Error("no")) });
  onTestFinished(() => void server.close());
  expect(await client.date(7)).toEqual(new Date(7));
  await expect(client.fail()).rejects.toThrow(/^no$/);
  await expect(client.newer()).rejects.toThrow("another version of the lab");
});

test("hook tools are asked for stdin only when it is needed, and only this hook's are answered", async () => {
  const path = join(folderWith(), "socket");
  const call = (tool, argv, stdin, read) => ({ code: 2, stdout: "é", stderr: `${tool} ${argv} ${stdin} ${read("f")}` });
  const server = await serveTools(path, { env: { JUJU_CONTEXT_ID: "id" }, call }, (file) => file);
  onTestFinished(() => void server.close());
  const send = async (...fields: string[]) => `${await ask(path, Buffer.from(fields.join("\0")))}`;

  expect(await send("id", "/d", "0", "3", "/bin/set", "--file", "-", "")).toBe("stdin\n");
  expect(await send("id", "/d", "1", "3", "/bin/set", "--file", "-", "in")).toBe("2 2\néset --file,- in /d/f");
  expect(await send("id", "/d", "0", "3", "log", "--", "--file=-", "")).toMatch(/^2 2\n/);
  expect(await send("old", "/d", "0", "1", "log", "")).toMatch(/^1 0\nERROR bad request/);
});
