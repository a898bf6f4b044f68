import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { query } from "./call.ts";

const units = v.nullish(v.record(v.string(), v.object({ message: v.optional(v.string(), "") })), {});

/** Leader only. The status message of each unit: all that an application with no peer relation can hear from them. */
export async function unitMessages(host: Host): Promise<Record<string, { message: string }>> {
  const schema = v.object({ "application-status": v.object({ units }) });
  return (await query(host, "status-get", ["--include-data", "--application=true"], schema))["application-status"]
    .units;
}
