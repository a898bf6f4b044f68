import * as tls from "../../interfaces/tls-certificates/index.ts";
import type { Context } from "../../juju/index.ts";

export const provides = { client: tls.provider };

export type EasyRsa = Context<Record<never, never>, typeof provides>;
