import { UnreachableError } from "../machine/host.ts";
import { readHttpsUrl } from "../net/url.ts";
import { identify, verifyPair } from "../pki/certificate.ts";

/** Carries requests between fake machines, and checks each server's certificate as a TLS client would. */
export class Network {
  /** Addresses and names that are no machine's own, each with a function that says which machine has it now. */
  floating = new Map();
  #hosts = new Map();
  #listeners = new Map();
  /** The addresses that each machine has had before. */
  #former = new Map();

  add(host, addresses) {
    for (const address of addresses) this.#hosts.set(address, host);
    this.#listeners.set(host, new Map());
    host.onRequest((request) => this.send(host, request));
  }

  /** Gives each machine in the map that address in place of its own. They may swap. */
  move(moves) {
    for (const host of moves.keys()) {
      const before = this.addressesOf(host);
      this.#former.set(host, [...(this.#former.get(host) ?? []), ...before]);
      for (const address of before) this.#hosts.delete(address);
    }
    for (const [host, address] of moves) this.#hosts.set(address, host);
  }

  get hasMoved() {
    return this.#former.size > 0;
  }

  hasLost(host, address) {
    return !!this.#former.get(host)?.includes(address) && this.#hosts.get(address) !== host;
  }

  addressesOf(host) {
    return [...this.#hosts].flatMap(([address, holder]) => (holder === host ? address : []));
  }

  /**
   * A listener has `handle(request)` and maybe a `pair` to serve TLS with; or `forward()`, the listener to hand TCP to.
   * With an `address` or `addresses`, it listens on no other.
   */
  listen(host, port, listener) {
    this.#listeners.get(host).set(port, listener);
  }

  close(host, port) {
    this.#listeners.get(host).delete(port);
  }

  /** The listener at the far end of a TCP connection, if there is one. */
  dial(from, { address, port }) {
    const host = this.#hostAt(from, address);
    if (!host?.isOn) return undefined;
    host.wake();
    const listener = this.#listeners.get(host).get(port);
    if (listener?.address && listener.address !== address) return undefined;
    if (listener?.addresses?.includes(address) === false) return undefined;
    return listener?.forward ? listener.forward() : listener;
  }

  #hostAt(from, address) {
    return address === "127.0.0.1" ? from : (this.floating.get(address)?.() ?? this.#hosts.get(address));
  }

  send(from, request) {
    const [, scheme, authority, path] = /^(https?):\/\/([^/]+)(.*)$/.exec(request.url);
    const server = readHttpsUrl(`https://${authority}`);
    const listener = this.dial(from, server);
    if (!listener) {
      const code = this.#hostAt(from, server.address)?.isOn ? "ECONNREFUSED" : "EHOSTUNREACH";
      throw new UnreachableError(`connect ${code} ${authority}`);
    }
    if (scheme === "https" && !isTrusted(listener, request.tls?.ca, server.address)) {
      throw new UnreachableError(`the certificate of ${authority} does not verify`);
    }
    if (request.pin && identify(request.pin) !== identify(listener.pair.cert)) {
      throw new UnreachableError(`the certificate of ${authority} is not the pinned one`);
    }
    return listener.handle({ ...request, path });
  }

  /** Like `send`, but undefined for a server that cannot be reached. */
  attempt(from, request) {
    try {
      return this.send(from, request);
    } catch (error) {
      if (error instanceof UnreachableError) return undefined;
      throw error;
    }
  }
}

export const isTrusted = ({ pair }, ca, name) => Boolean(pair && ca && verifyPair(pair, ca)?.sans.includes(name));

export const json = (status, body) => ({ status, body: JSON.stringify(body) });
