import type { Reply } from "../../interfaces/tls-certificates/index.ts";
import { active, ranPython } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";
import { type Copy, isCopyOf } from "./copy.ts";
import type { EasyRsa } from "./declarations.ts";
import { fulfils } from "./fit.ts";
import { alignDirectories, deleteDirectories, readDirectories } from "./python/directories.ts";
import { readSettings } from "./python/settings.ts";
import { readAuthority } from "./secret.ts";

export const STANDING_BY = "Standing by";

/**
 * A follower says nothing, unless it once led as a Python charm. What it issued then may be in use, and it has no way
 * to hand that to the leader. So those answers stand for as long as they are right, or until `finish-migration`.
 */
export async function standBy(context: EasyRsa): Promise<void> {
  const { model, relations, report } = context;
  report(active(STANDING_BY));
  const hasAnswered = ranPython(context) && (await relations.client.publishedRoots()).length > 0;
  if (!hasAnswered && readDirectories(context).length === 0) return relations.client.withdraw();

  const authority = await readAuthority(model);
  // The leader still runs Python, or could not take over.
  if (!authority) return;
  // A change to these wakes a follower, perhaps before the secret has caught up.
  const settings = await readSettings(context);
  // Once the leader has renewed anything, they would only hide its answers.
  await keepRightAnswers(context, authority.edition === 0 ? settings : undefined);
  if (settings && isCopyOf(authority.root, settings)) alignDirectories(context, authority);
  else if (!settings && !authority.keepsWayBack) deleteDirectories(context, authority.root);
}

async function keepRightAnswers(context: EasyRsa, settings: Copy | undefined): Promise<void> {
  const { client } = context.relations;
  if (!settings?.sharedClient) return client.withdraw();
  const replies = await rightReplies(context, settings.root);
  return replies.length > 0
    ? client.publish({ ca: settings.root.cert, sharedClient: settings.sharedClient }, replies)
    : client.withdraw();
}

/** All of a unit's answers or none, since a Python requirer would let a part hide the leader's whole. */
async function rightReplies(context: EasyRsa, root: KeyPair): Promise<Reply[]> {
  return (await context.relations.client.requesters()).flatMap((requester) => {
    const answers = requester.requests.flatMap((request) => {
      const { slot, published: pair } = request;
      return pair && fulfils(context, pair, request, root) ? { slot, pair } : [];
    });
    return answers.length > 0 && answers.length === requester.requests.length ? { requester, answers } : [];
  });
}
