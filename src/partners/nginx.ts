import { readHttpsUrl } from "../net/url.ts";
import type { FakeHost } from "../testing/index.ts";
import { type Forwarder, json, type Listener, type Network } from "./network.ts";
import { required } from "./required.ts";
import { isTrusted } from "./tls.ts";

/** Understands just enough of the charm's configuration to route like nginx. */
export function attachNginx(host: FakeHost, network: Network): void {
  let ports: number[] = [];
  /** Whether it has port 8080 of every address, as under the Python charm. */
  let isStatusOpen = false;
  const unload = () => {
    for (const port of ports) network.close(host, port);
    ports = [];
    isStatusOpen = false;
  };
  const serve = (port: number, listener: Listener | Forwarder) => {
    ports.push(port);
    network.listen(host, port, listener);
  };

  function load() {
    const config = required(host.disk.read("/etc/nginx/nginx.conf"), "nginx.conf");
    // New sockets are bound before old ones close, and a reload that fails at that changes nothing.
    if (isStatusOpen && config.includes("listen 127.0.0.1:8080;")) return;
    unload();
    isStatusOpen = config.includes("sites-enabled") && Boolean(host.disk.stat("/etc/nginx/sites-enabled/metrics"));
    const setting = (name: string) => new RegExp(`\\b${name} (\\S+);`).exec(config)?.[1];
    const file = (name: string) => {
      const path = setting(name);
      return path && host.disk.read(path);
    };
    const [edition, ca, name] = [
      setting("return 200"),
      file("proxy_ssl_trusted_certificate"),
      setting("proxy_ssl_name"),
    ];
    const body = edition?.replace("$nginx_version", "1.22.1");
    if (body) serve(8080, { handle: () => ({ status: 200, body }) });
    if (isStatusOpen) serve(8080, { handle: () => ({ status: 404, body: "Not Found" }) });

    for (const [, port, block = ""] of config.matchAll(/upstream upstream_(\d+) \{([^}]*)\}/g)) {
      const backends = [...block.matchAll(/server (\S+)/g)].flatMap(
        ([, server]) => readHttpsUrl(`https://${server}`) ?? [],
      );
      const live = () => backends.flatMap((backend) => network.dial(host, backend) ?? []);
      const terminating: Listener = {
        pair: { cert: file("ssl_certificate"), key: file("ssl_certificate_key") },
        handle: (request) =>
          live()
            .find((backend) => isTrusted(backend, ca, name))
            ?.handle(request) ?? json(502, {}),
      };
      serve(Number(port), config.includes(`proxy_pass upstream_${port};`) ? { forward: () => live()[0] } : terminating);
    }
  }
  host.systemd.attach("nginx", { start: load, reload: load, stop: unload });
  host.systemd.attach("nginx-prometheus-exporter", {
    start: () => network.listen(host, 9113, { handle: () => ({ status: 200, body: "nginx_up 1" }) }),
    stop: () => network.close(host, 9113),
  });
  host.onCommand("nginx", () => "");
}
