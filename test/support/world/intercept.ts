import { readFlags } from "../../../src/partners/reading.ts";

const API_PORT = 6443;

/**
 * Puts a layer in front of every fake API server, running or yet to start. `layerFor(host)` is called as one starts, and
 * gives `(request, next) => response`.
 */
export function interceptApiServers({ network, hosts }, layerFor) {
  const wrap = (host, listener) => {
    if (!listener?.handle || !readFlags(host, "kube-apiserver")) return;
    const [layer, next] = [layerFor(host), listener.handle];
    listener.handle = (request) => layer(request, next);
  };
  for (const host of hosts) wrap(host, apiServerOn(network, host));
  const listen = network.listen.bind(network);
  network.listen = (host, port, listener) => {
    if (port === API_PORT) wrap(host, listener);
    listen(host, port, listener);
  };
}

export const apiServerOn = (network, host) => network.dial(host, { address: "127.0.0.1", port: API_PORT });
