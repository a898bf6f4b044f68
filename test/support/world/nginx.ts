import { readHttpsUrl } from "../../../src/net/url.ts";
import { isTrusted, json } from "./network.ts";

/** Understands just enough of the charm's configuration to route like nginx. */
export function attachNginx(host, network) {
  let ports = [];
  const unload = () => {
    for (const port of ports) network.close(host, port);
    ports = [];
  };
  const serve = (port, listener) => {
    ports.push(port);
    network.listen(host, port, listener);
  };

  function load() {
    unload();
    const config = host.disk.read("/etc/nginx/nginx.conf");
    const setting = (name) => new RegExp(`\\b${name} (\\S+);`).exec(config)?.[1];
    const file = (name) => setting(name) && host.disk.read(setting(name));
    const [edition, ca, name] = [
      setting("return 200"),
      file("proxy_ssl_trusted_certificate"),
      setting("proxy_ssl_name"),
    ];
    if (edition) serve(8080, { handle: () => ({ status: 200, body: edition }) });

    for (const [, port, block] of config.matchAll(/upstream upstream_(\d+) \{([^}]*)\}/g)) {
      const backends = [...block.matchAll(/server (\S+)/g)].map(([, server]) => readHttpsUrl(`https://${server}`));
      const live = () => backends.flatMap((backend) => network.dial(host, backend) ?? []);
      const terminating = {
        pair: { cert: file("ssl_certificate"), key: file("ssl_certificate_key") },
        handle: (request) =>
          live()
            .find((backend) => isTrusted(backend, ca, name))
            ?.handle(request) ?? json(502, {}),
      };
      serve(Number(port), config.includes("stream {") ? { forward: () => live()[0] } : terminating);
    }
  }
  host.systemd.attach("nginx", { start: load, reload: load, stop: unload });
  host.onCommand("nginx", () => "");
}
