import type { Server } from "node:net";
import { deserialize, serialize } from "node:v8";
import { reasonOf } from "../../../src/machine/messages.ts";
import { ask, serve } from "./socket.ts";

const VERSION = 1;

type Methods = Record<string, (...args: never[]) => unknown>;

/** How a client sees the methods that another process serves. */
export type Remote<Api extends Methods> = {
  readonly [Name in keyof Api]: (...args: Parameters<Api[Name]>) => Promise<Awaited<ReturnType<Api[Name]>>>;
};

export function serveMethods(path: string, methods: Methods): Promise<Server> {
  return serve(path, async (request) => {
    try {
      const { version, name, args }: { version: number; name: string; args: never[] } = deserialize(request);
      const method = version === VERSION && Object.hasOwn(methods, name) ? methods[name] : undefined;
      if (!method) throw new Error('The controller is from another version of the lab. Run "labctl down" first.');
      return serialize({ value: await method(...args) });
    } catch (error) {
      return serialize({ error: reasonOf(error) });
    }
  });
}

/** `explainSilence` words the error for a server that is not there, or that dies before it answers. */
export function remote<Api extends Methods>(path: string, explainSilence: () => string): Remote<Api> {
  async function call(name: string | symbol, args: unknown[]): Promise<unknown> {
    const reply = await ask(path, serialize({ version: VERSION, name, args })).catch(() => undefined);
    if (!reply?.length) throw new Error(explainSilence());
    const { value, error } = deserialize(reply);
    if (error !== undefined) throw new Error(error);
    return value;
  }
  return new Proxy({} as Remote<Api>, {
    get:
      (_, name) =>
      (...args: unknown[]) =>
        call(name, args),
  });
}
