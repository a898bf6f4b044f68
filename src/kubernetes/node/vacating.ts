import type { NodeContext } from "./options.ts";

export async function vacateNode(_context: NodeContext): Promise<void> {}
