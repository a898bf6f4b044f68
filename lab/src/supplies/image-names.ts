/** Where every machine has the images, as archives for `ctr images import`. */
export const IMAGES_DIR = "/opt/lab/images";

const image = (name: string, ...command: [string, ...string[]]) => ({
  reference: `lab.invalid/${name}:1`,
  file: `${name}.tar`,
  command,
});

/** No registry has these names, so pods must not ask to pull them. */
export const IMAGES = {
  pause: image("pause", "/bin/sleep", "2147483647"),
  busybox: image("busybox", "/bin/sh"),
  coredns: image("coredns", "/bin/coredns"),
  metricsServer: image("metrics-server", "/bin/metrics-server"),
};

/** Where every machine has Traefik's image and the folder `gateway-api`, if the host has micromamba. */
export const GATEWAY_DIR = "/opt/lab/gateway";

/** It is large, so a node loads it only when asked. */
export const TRAEFIK = { ...image("traefik", "/bin/traefik"), reference: "docker.io/library/traefik:v3.7" };
