import type { Etcd } from "./declarations.ts";

export async function confirmTrust(_context: Etcd): Promise<void> {}
