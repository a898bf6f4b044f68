import { type HttpRequest, type HttpResponse, UnreachableError } from "../machine/host.ts";
import { readHttpsUrl } from "../net/url.ts";
import { identify } from "../pki/certificate.ts";
import type { FakeHost } from "../testing/index.ts";
import { required } from "./required.ts";
import { isTrusted, type Pair } from "./tls.ts";

export interface Request extends HttpRequest {
  /** With the query. */
  readonly path: string;
}

export type Handler = (request: Request) => HttpResponse;

interface Binding {
  /** With one of these, it listens on no other address. */
  readonly address?: string;
  readonly addresses?: readonly string[];
}

export interface Listener extends Binding {
  readonly handle: Handler;
  /** What it serves TLS with. */
  readonly pair?: Pair;
}

export interface Forwarder extends Binding {
  /** The listener to hand a TCP connection to. */
  forward(): Listener | undefined;
}

/** Carries requests between fake machines, and checks each server's certificate as a TLS client would. */
export class Network {
  /** Addresses and names that are no machine's own, each with a function that says which machine has it now. */
  readonly floating = new Map<string, () => FakeHost | undefined>();
  readonly #hosts = new Map<string, FakeHost>();
  readonly #listeners = new Map<FakeHost, Map<number, Listener | Forwarder>>();
  /** The addresses that each machine has had before. */
  readonly #former = new Map<FakeHost, string[]>();
  readonly #wake: (host: FakeHost) => void;

  /** `wake` is called before each connection to a machine that is on. */
  constructor(wake: (host: FakeHost) => void) {
    this.#wake = wake;
  }

  add(host: FakeHost, addresses: readonly string[]): void {
    for (const address of addresses) this.#hosts.set(address, host);
    this.#listeners.set(host, new Map());
    host.onRequest((request) => this.send(host, request));
  }

  /** Gives each machine in the map that address in place of its own. They may swap. */
  move(moves: ReadonlyMap<FakeHost, string>): void {
    for (const host of moves.keys()) {
      const before = this.addressesOf(host);
      this.#former.set(host, [...(this.#former.get(host) ?? []), ...before]);
      for (const address of before) this.#hosts.delete(address);
    }
    for (const [host, address] of moves) this.#hosts.set(address, host);
  }

  get hasMoved(): boolean {
    return this.#former.size > 0;
  }

  hasLost(host: FakeHost, address: string): boolean {
    return !!this.#former.get(host)?.includes(address) && this.#hosts.get(address) !== host;
  }

  addressesOf(host: FakeHost): string[] {
    return [...this.#hosts].flatMap(([address, holder]) => (holder === host ? address : []));
  }

  listen(host: FakeHost, port: number, listener: Listener | Forwarder): void {
    this.#listeners.get(host)?.set(port, listener);
  }

  close(host: FakeHost, port: number | undefined): void {
    if (port !== undefined) this.#listeners.get(host)?.delete(port);
  }

  /** The listener at the far end of a TCP connection, if there is one. */
  dial(from: FakeHost, { address, port }: { readonly address: string; readonly port: number }): Listener | undefined {
    const host = this.#hostAt(from, address);
    if (!host?.isOn) return undefined;
    this.#wake(host);
    const listener = this.#listeners.get(host)?.get(port);
    if (listener?.address && listener.address !== address) return undefined;
    if (listener?.addresses?.includes(address) === false) return undefined;
    return listener && "forward" in listener ? listener.forward() : listener;
  }

  #hostAt(from: FakeHost, address: string): FakeHost | undefined {
    return address === "127.0.0.1" ? from : (this.floating.get(address)?.() ?? this.#hosts.get(address));
  }

  send(from: FakeHost, request: HttpRequest): HttpResponse {
    const [, scheme, authority, path = ""] = /^(https?):\/\/([^/]+)(.*)$/.exec(request.url) ?? [];
    const server = required(authority ? readHttpsUrl(`https://${authority}`) : undefined, `server in ${request.url}`);
    const listener = this.dial(from, server);
    if (!listener) {
      const code = this.#hostAt(from, server.address)?.isOn ? "ECONNREFUSED" : "EHOSTUNREACH";
      throw new UnreachableError(`connect ${code} ${authority}`);
    }
    if (scheme === "https" && !isTrusted(listener, request.tls?.ca, server.address)) {
      throw new UnreachableError(`the certificate of ${authority} does not verify`);
    }
    if (
      request.pin &&
      identify(request.pin) !== identify(required(listener.pair?.cert, `certificate at ${authority}`))
    ) {
      throw new UnreachableError(`the certificate of ${authority} is not the pinned one`);
    }
    return listener.handle({ ...request, path });
  }

  /** Like `send`, but undefined for a server that cannot be reached. */
  attempt(from: FakeHost, request: HttpRequest): HttpResponse | undefined {
    try {
      return this.send(from, request);
    } catch (error) {
      if (error instanceof UnreachableError) return undefined;
      throw error;
    }
  }
}

export const json = (status: number, body: unknown): HttpResponse => ({ status, body: JSON.stringify(body) });
