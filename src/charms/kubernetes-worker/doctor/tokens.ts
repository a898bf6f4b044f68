import type { Exam } from "../../../juju/doctor/exam.ts";
import { deleteKey, type Fault, leaderOf, reconcile, refresh } from "../../../juju/doctor/fault.ts";
import type { ApiAccess } from "../../../kubernetes/client.ts";
import { tryToken } from "../../../kubernetes/doctor/kubeconfigs.ts";
import { some } from "../../../machine/messages.ts";
import type { Copy, Supply } from "./supply.ts";

/**
 * Tries each copy of this unit's tokens. A stale one beside a good one is a fault of the former leader that publishes
 * it, and a minor one unless it is `inUse`. With no good one, the fault is the control plane's.
 */
export async function checkCopies(
  { host, found }: Exam,
  supply: Supply,
  api: Omit<ApiAccess, "token">,
  inUse: readonly string[] = [],
): Promise<void> {
  const { relation, key, user } = supply;
  const tried = await Promise.all(
    supply.copies.map(async (copy) => {
      const [token] = copy.tokens;
      return { ...copy, ...(token ? await tryToken(host, { ...api, token }, [user]) : { refusal: undefined }) };
    }),
  );
  const good = tried.filter(({ tokens, refusal }) => tokens.length > 0 && !refusal);
  const refused = tried.find(({ refusal }) => refusal);
  if (good.length === 0) return refused?.refusal ? found(faultOfIssuer(supply, refused, refused.refusal)) : undefined;

  // Beside a leader's secret, unit data that leaves this unit out is as it should be.
  const isPlain = good.every(({ unit }) => unit);
  for (const { unit, tokens, refusal } of tried) {
    if (!unit || !(refusal || (isPlain && tokens.length === 0))) continue;
    const isInUse = tokens.some((token) => inUse.includes(token) && !good.some((copy) => copy.tokens.includes(token)));
    const symptom = refusal
      ? `its token for ${user} ${refusal}, and ${isInUse ? "this unit still runs on it" : "a Python worker may take it"}`
      : `it lacks the token for ${user}, for which a Python worker would wait for ever`;
    const current = some(good.map((copy) => copy.unit ?? "the leader"));
    const cause = `${unit}, a former leader, still publishes its old ${key} on ${relation.endpoint} beside those of ${current}: ${symptom}`;
    found({ cause, mend: deleteKey(unit, relation.id, key), isMinor: !isInUse });
  }
}

function faultOfIssuer({ app, user }: Supply, { unit }: Copy, refusal: string): Fault {
  const cause = `The token that ${unit ?? app} gives for ${user} ${refusal}`;
  if (!unit) return { cause, mend: reconcile(leaderOf(app)) };
  const why = "the Python control plane tells workers apart by unit number, so those of two applications collide";
  return {
    cause: user.startsWith("system:node:") ? `${cause}, so the Node cannot register: ${why}` : cause,
    mend: refresh(app, "kubernetes-control-plane"),
  };
}
