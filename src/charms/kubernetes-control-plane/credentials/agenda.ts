import { type Agenda, appOf } from "../../../juju/index.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import type { ControlPlane } from "../declarations.ts";
import { claimsOfExtras, claimsOfNode, ENDPOINTS } from "./claims.ts";
import { openTokenStore } from "./store.ts";

/** Whose credentials the leader attends to in this hook. */
export async function openAgenda({ model }: ControlPlane): Promise<Agenda> {
  const agenda = await model.agenda(ENDPOINTS);
  // The control plane's units share tokens, so none can be judged alone.
  return [...(agenda.units ?? [])].some((unit) => appOf(unit) === model.app.name) ? agenda.widen() : agenda;
}

/** What the units on the agenda ask for. */
export async function readRequests({ relations, need }: ControlPlane) {
  const { includes } = await need(openAgenda);
  const nodes = await relations["kube-control"].requests(includes);
  const older = new Set(nodes.filter(({ requestId }) => !requestId).map(({ owner }) => owner));
  return { nodes, extras: await relations.tokens.requests((unit) => older.has(unit), includes) };
}

/** The store, holding all that the units on the agenda own or lay claim to. */
export async function surveyTokens({ need }: ControlPlane): Promise<TokenStore> {
  const store = await need(openTokenStore);
  const { units } = await need(openAgenda);
  if (units) {
    const { nodes, extras } = await need(readRequests);
    const claims = [...nodes.map(claimsOfNode), ...extras.map(claimsOfExtras)].flatMap((each) => Object.values(each));
    await store.load({ owner: units, user: claims.map(({ user }) => user) });
  } else {
    await store.loadAll();
  }
  return store;
}
