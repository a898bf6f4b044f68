import type { Balancer } from "./declarations.ts";

export async function confirmTrust(_context: Balancer): Promise<void> {}
