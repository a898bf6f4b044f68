import type { Host, HttpRequest, HttpResponse } from "../../machine/host.ts";
import { tryRequest } from "../../machine/http.ts";
import { oneLine, some } from "../../machine/messages.ts";
import { consult, type Fault, reconcile } from "./fault.ts";

export interface Trouble {
  /** `silent`: no answer. `untrusted`: TLS failed on a certificate. `failing`: an answer of 500 or above. */
  readonly kind: "silent" | "untrusted" | "failing";
  readonly reason: string;
}

export type Probe = { response: HttpResponse; trouble?: undefined } | { response?: undefined; trouble: Trouble };

/** One request, with no second try. */
export async function probe(host: Host, request: Partial<HttpRequest> & { url: string }): Promise<Probe> {
  const response = await tryRequest(host, { method: "GET", ...request }, (reason) => reason);
  if (typeof response === "string") {
    const reason = oneLine(response.replace(/^https?:\/\/\S+: /, ""));
    return { trouble: { kind: /certificate|unknown ca/i.test(reason) ? "untrusted" : "silent", reason } };
  }
  if (response.status < 500) return { response };
  // Kubernetes' health endpoints mark the parts that fail.
  const parts = [...response.body.matchAll(/^\[-\](\S+)/gm)].map(([, part = ""]) => part);
  const reason = `HTTP ${response.status}${parts.length > 0 ? `, for ${some(parts)}` : ""}`;
  return { trouble: { kind: "failing", reason } };
}

/** Only a machine that is up refuses a connection. */
const isRefusal = ({ reason }: Trouble) => /ECONNREFUSED|ECONNRESET/.test(reason);

export interface Remote {
  readonly url: string;
  /** Who runs it, or else who gave its address out. */
  readonly unit: string;
  /** Set if it stands in front of that unit's servers, so that nothing on the unit would start it. */
  readonly isFront?: boolean;
}

/** Asks servers of one kind, all at once. Resolves to one fault for each kind of trouble, and to those that have none. */
export async function probeRemotes<R extends Remote>(
  host: Host,
  what: string,
  remotes: readonly R[],
  { path, tls }: Pick<HttpRequest, "tls"> & { path: string },
  matters: (trouble: Trouble) => boolean = () => true,
): Promise<{ faults: Fault[]; sound: R[] }> {
  const probes = await Promise.all(remotes.map(({ url }) => probe(host, { url: url + path, tls })));
  const troubled = remotes.flatMap((remote: Remote, index) => {
    const trouble = probes[index]?.trouble;
    return trouble && matters(trouble) ? { ...remote, ...trouble } : [];
  });
  const faults = (["refusing", "silent", "untrusted", "failing"] as const).flatMap((kind): Fault | [] => {
    const alike = troubled.filter((each) => (isRefusal(each) ? "refusing" : each.kind) === kind);
    const [first] = alike;
    if (!first) return [];
    const units = [...new Set(alike.map(({ unit }) => unit))];
    const subject = `${what} at ${some(alike.map(({ url, unit, isFront }) => (isFront ? url : `${url} (${unit})`)))}`;
    const look = consult(...units);
    if (kind === "failing") return { cause: `${subject} is not ready: ${first.reason}`, look };
    if (kind === "untrusted") {
      const why = "its certificate is from another CA, has expired or does not name that address";
      return { cause: `${subject} is not trusted, since ${why}: ${first.reason}`, look };
    }
    const cause = `${subject} does not answer (${first.reason})`;
    if (first.isFront) return { cause, look };
    if (kind === "refusing")
      return { code: "daemon-down", cause: `${cause}: it is stopped`, mend: reconcile(...units) };
    // An action on a machine that is off would only wait for it.
    const cure = "start its machine or mend its network, or remove the unit if it is gone for good";
    return { code: "unreachable", cause: `${cause}: ${cure}`, look: `juju status ${units.join(" ")}` };
  });
  return { faults, sound: remotes.filter(({ url }) => !troubled.some((each) => each.url === url)) };
}
