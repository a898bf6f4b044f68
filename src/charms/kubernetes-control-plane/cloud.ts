import type { ControlPlane } from "./declarations.ts";

export async function integrateWithCloud(_: ControlPlane): Promise<void> {}
