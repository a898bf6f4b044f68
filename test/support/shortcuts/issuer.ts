import * as real from "../../../src/pki/issuer.ts";
import { dayOf } from "../../../src/pki/lifetime.ts";

/**
 * Stands in for the issuer in the simulation, where signing would take most of the time. Every pair is the real
 * issuer's and no history sees one twice, but the next history that asks for the same on the same day gets it again.
 */
const pools = new Map();
const drawnByClock = new WeakMap();

function draw(host, request, make) {
  // The machines of one history share a clock.
  if (!drawnByClock.has(host.clock)) drawnByClock.set(host.clock, new Map());
  const drawn = drawnByClock.get(host.clock);
  const key = JSON.stringify([request, dayOf(host.clock.now()), drawn.get(request) ?? 0]);
  drawn.set(request, (drawn.get(request) ?? 0) + 1);
  if (!pools.has(key)) pools.set(key, make());
  return pools.get(key);
}

export const { keyTypeOf } = real;

export const createAuthority = (host, commonName, lifetimeMs, keyType) =>
  draw(host, `root ${lifetimeMs} ${keyType}`, () => real.createAuthority(host, commonName, lifetimeMs, keyType));

export const crossSign = (host, authority, root) =>
  draw(host, authority.cert + root.cert, () => real.crossSign(host, authority, root));

export const issue = (host, authority, subject, isForServer, lifetimeMs) =>
  draw(host, `${authority.cert} ${subject.commonName} ${subject.sans} ${isForServer} ${lifetimeMs}`, () =>
    real.issue(host, authority, subject, isForServer, lifetimeMs),
  );
