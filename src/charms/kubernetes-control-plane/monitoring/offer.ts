import type { ControlPlane } from "../declarations.ts";

export async function offerMonitoring(_: ControlPlane): Promise<void> {}
