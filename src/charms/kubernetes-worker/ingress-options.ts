import * as http from "../../interfaces/http.ts";
import { option, words } from "../../juju/index.ts";
import { parseImage } from "../../kubernetes/node/syntax.ts";
import { isIp, readAddress } from "../../net/address.ts";
import { parseCidr } from "../../net/cidr.ts";
import { checkPrivateKey, parseCertificates, unwrapPem } from "../../pki/pem.ts";

function pemParser(check: (pem: string) => unknown) {
  return (text: string): string => {
    if (!text.trim()) return "";
    const pem = unwrapPem(text);
    check(pem);
    return pem;
  };
}

/** Each keeps its spelling, less any brackets, since a change reloads every controller. */
function parseNetworks(text: string): string {
  const networks = words(text).map((network) => {
    const address = readAddress(network);
    if (!address || !isIp(address)) parseCidr(network);
    return network.replace(/[[\]]/g, "");
  });
  return networks.join(",");
}

export const ingressOptions = {
  gateway: option.flag(
    "Whether to run Traefik on each of this application's nodes, for Gateway API and Ingress, and open ports 80 and 443. Its GatewayClass and IngressClass have the application's name. It serves the namespaces in the control plane's gateway-namespaces.",
  ),
  ingress: option.boolean({
    description:
      "Whether to run ingress-nginx on each of this application's nodes, and open ports 80 and 443. Unset keeps a controller that is there as it is, and deploys none. `false` deletes its namespace. `true` needs the application in the control plane's admin-applications, and the other ingress options apply only then. The project is retired upstream and gets no security fixes.",
  }),
  "ingress-default-ssl-certificate": option.string({
    description:
      "The certificate for hosts that have none of their own, as PEM or its base64. Set it together with its key. Without one, ingress-nginx signs its own.",
    default: "",
    verbatim: true,
    parse: pemParser(parseCertificates),
  }),
  "ingress-default-ssl-key": option.string({
    description: "The private key of ingress-default-ssl-certificate, as PEM or its base64.",
    default: "",
    verbatim: true,
    parse: pemParser(checkPrivateKey),
  }),
  "ingress-proxy-real-ip-cidr": option.string({
    description: "The networks or addresses, separated by commas, of the proxies whose forwarded headers are believed.",
    default: "0.0.0.0/0",
    parse: parseNetworks,
  }),
  "ingress-ssl-chain-completion": option.flag(
    "Whether ingress-nginx downloads the intermediates that a certificate lacks. It needs the internet.",
  ),
  "ingress-ssl-passthrough": option.flag("Whether an Ingress may have TLS connections handed to its pods undecrypted."),
  "ingress-use-forwarded-headers": option.flag(
    "Whether ingress-nginx keeps a request's X-Forwarded-* headers. Use it only behind an HTTP proxy.",
  ),
  "nginx-image": option.string({
    description: "The image of ingress-nginx. `auto` or empty is v1.11.5 from the control plane's image-registry.",
    default: "auto",
    parse: (text) => (/^(auto)?$/i.test(text) ? undefined : parseImage(text)),
  }),
};

export const ingressProvides = { "ingress-proxy": http.provider };
