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
