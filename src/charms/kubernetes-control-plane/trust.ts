import type { ControlPlane } from "./declarations.ts";

export async function confirmTrust(_context: ControlPlane): Promise<void> {}
