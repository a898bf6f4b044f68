import * as real from "../../../../src/pki/issuer.ts";

/**
 * Stands in for the issuer in the simulation, where signing would take most of the time. Every pair is the real
 * issuer's and no history sees one twice, but the next history that asks for the same gets it again.
 */
const pools = new Map();
const drawnByClock = new WeakMap();

function draw(host, request, make) {
  // The machines of one history share a clock.
  if (!drawnByClock.has(host.clock)) drawnByClock.set(host.clock, new Map());
  const drawn = drawnByClock.get(host.clock);
  const key = JSON.stringify([request, drawn.get(request) ?? 0]);
  drawn.set(request, (drawn.get(request) ?? 0) + 1);
  if (!pools.has(key)) pools.set(key, make());
  return pools.get(key);
}

export const createAuthority = (host, commonName) => draw(host, "root", () => real.createAuthority(host, commonName));

export const issue = (host, authority, subject, isForServer) =>
  draw(host, `${authority.cert} ${subject.commonName} ${subject.sans} ${isForServer}`, () =>
    real.issue(host, authority, subject, isForServer),
  );
