import * as http from "../../../interfaces/http.ts";
import { option, words } from "../../../juju/index.ts";
import { isIp, readAddress } from "../../../net/address.ts";
import { parseCidr } from "../../../net/cidr.ts";

/** Keeps PEM byte for byte, and never quotes the value. */
function pemParser(what: string, label: RegExp) {
  return (text: string): string => {
    if (!text.trim()) return "";
    const pem = [text, Buffer.from(text, "base64").toString()].find((candidate) => label.test(candidate));
    if (!pem) throw new Error(`it is not a ${what} in PEM, nor the base64 of one`);
    return pem;
  };
}

function parseNetworks(text: string): string {
  const networks = words(text);
  for (const network of networks) {
    const address = readAddress(network);
    if (!address || !isIp(address) || network.includes("[")) parseCidr(network);
  }
  return networks.join(",");
}

function parseImage(text: string): string | undefined {
  const image = text.trim();
  if (image === "" || image === "auto") return undefined;
  if (!/^[\w[][\w.:/@[\]-]*$/.test(image) || image.includes("//")) {
    throw new Error(`"${text}" is not an image (such as registry.k8s.io/ingress-nginx/controller:v1.11.5)`);
  }
  return image;
}

export const ingressOptions = {
  ingress: option.boolean({
    description:
      "Whether to run ingress-nginx on each of this application's nodes, and open ports 80 and 443. Switching it off deletes its namespace. The project is retired upstream and gets no security fixes.",
    default: true,
  }),
  "ingress-default-ssl-certificate": option.string({
    description:
      "The certificate for hosts that have none of their own, as PEM or its base64. Set it together with its key. Without one, ingress-nginx signs its own.",
    default: "",
    parse: pemParser("certificate", /-----BEGIN CERTIFICATE-----/),
  }),
  "ingress-default-ssl-key": option.string({
    description: "The private key of ingress-default-ssl-certificate, as PEM or its base64.",
    default: "",
    parse: pemParser("private key", /-----BEGIN (\w+ )?PRIVATE KEY-----/),
  }),
  "ingress-proxy-real-ip-cidr": option.string({
    description: "The networks or addresses, separated by commas, of the proxies whose forwarded headers are believed.",
    default: "0.0.0.0/0",
    parse: parseNetworks,
  }),
  "ingress-ssl-chain-completion": option.boolean({
    description: "Whether ingress-nginx downloads the intermediates that a certificate lacks. It needs the internet.",
    default: false,
  }),
  "ingress-ssl-passthrough": option.boolean({
    description: "Whether an Ingress may have TLS connections handed to its pods undecrypted.",
    default: false,
  }),
  "ingress-use-forwarded-headers": option.boolean({
    description: "Whether ingress-nginx keeps a request's X-Forwarded-* headers. Use it only behind an HTTP proxy.",
    default: false,
  }),
  "nginx-image": option.string({
    description: "The image of ingress-nginx. `auto` or empty is v1.11.5 from the control plane's image-registry.",
    default: "auto",
    parse: parseImage,
  }),
};

export const ingressProvides = { "ingress-proxy": http.provider };
