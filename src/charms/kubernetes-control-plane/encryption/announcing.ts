import { blocked } from "../../../juju/index.ts";
import { updateApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { claimForApplication, claimForUnit, readAgreement, waitingForReaders } from "./agreement.ts";
import { holdKey } from "./holding.ts";
import { CONFIG } from "./key.ts";
import { hasApiServer } from "./local.ts";

/** Tells the other units which key this one has, and whether it encrypts with it. */
export async function announceEncryption(context: ControlPlane): Promise<void> {
  const { host, model, need, report } = context;
  const held = await need(holdKey);
  if (!held) return;
  const { keyId, stage, isInherited } = held;
  const agreement = await need(readAgreement);
  const isLeader = await model.unit.isLeader();
  if (agreement.keyId && agreement.keyId !== keyId) report(blocked(`${CONFIG} differs between the units: mend it`));
  if (isLeader) await claimForApplication(context, { keyId, stage: agreement.isWriting ? "writing" : "reading" });

  // The others start encrypting on this word, so an API server that ran without the key must have restarted.
  if (!isInherited && hasApiServer(host.files)) await need(updateApiServer);
  await claimForUnit(context, held);
  if (isLeader && stage === "writing") await claimForApplication(context, held);
  if (stage === "reading") report(await waitingForReaders(context));
}
