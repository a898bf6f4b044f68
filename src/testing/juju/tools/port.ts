import type { HookContext } from "../context.ts";
import { JujuError } from "../errors.ts";
import { declares, endpointsOf } from "../metadata.ts";
import { parsePort, portText, portTexts } from "../ports.ts";
import type { Port } from "../state.ts";
import type { Call, Tool } from "./tool.ts";

/** The range for each endpoint that the call names, provided that it conflicts with nothing on the machine. */
function requested(context: HookContext, call: Call, verb: string): Port[] {
  const { unit } = context;
  const port = parsePort(call.required(0, "no port or range specified"));
  const text = portText(port);
  const refuse = (reason: string) => new JujuError(`cannot ${verb} ${text} (unit "${unit.name}"): ${reason}`);
  for (const holder of unit.machine.units) {
    for (const held of holder === unit ? context.ports : holder.ports) {
      const overlaps = held.protocol === port.protocol && held.from <= port.to && port.from <= held.to;
      if (!overlaps || port.protocol === "icmp" || (holder === unit && portText(held) === text)) continue;
      throw refuse(`port range conflicts with ${portText(held)} (unit "${holder.name}")`);
    }
  }
  return (call.option("endpoints") ?? "").split(",").map((name) => {
    const endpoint = name.trim();
    if (endpoint && !declares(unit.charm.description, endpoint)) throw refuse(`endpoint "${endpoint}" not found`);
    return { ...port, endpoint };
  });
}

const covers = (wide: Port, narrow: Port) =>
  portText(wide) === portText(narrow) && (wide.endpoint === "" || wide.endpoint === narrow.endpoint);

export const portTools: Record<string, Tool> = {
  "open-port": {
    options: ["endpoints", "format"],
    maxArguments: 1,
    run(context, call) {
      for (const port of requested(context, call, "open")) {
        if (context.ports.some((held) => covers(held, port))) continue;
        context.ports = [...context.ports.filter((held) => !covers(port, held)), port];
      }
    },
  },

  "close-port": {
    options: ["endpoints", "format"],
    maxArguments: 1,
    run(context, call) {
      const endpoints = endpointsOf(context.unit.charm.description).filter(({ implicit }) => !implicit);
      // Closing a range for one endpoint leaves it open for the others.
      const spread = (held: Port) =>
        held.endpoint ? [held] : endpoints.map(({ name }) => ({ ...held, endpoint: name }));
      for (const port of requested(context, call, "close")) {
        context.ports = context.ports
          .flatMap((held) => (covers(held, port) ? spread(held) : [held]))
          .filter((held) => !covers(port, held));
      }
    },
  },

  "opened-ports": {
    format: "smart",
    switches: ["endpoints"],
    maxArguments: 0,
    run({ ports }, call) {
      const endpoints = (text: string) =>
        ports.filter((port) => portText(port) === text).map(({ endpoint }) => endpoint || "*");
      return portTexts(ports).map((text) =>
        call.has("endpoints") ? `${text} (${endpoints(text).sort().join(", ")})` : text,
      );
    },
  },
};
