import type { Worker } from "./declarations.ts";

export async function confirmTrust(_context: Worker): Promise<void> {}
