/** Where every machine has the images, as archives for `ctr images import`. */
export const IMAGES_DIR = "/opt/lab/images";

/** Both are Debian's static busybox. No registry has these names, so pods must not ask to pull them. */
export const IMAGES = {
  pause: { reference: "lab.invalid/pause:1", file: "pause.tar", command: ["/bin/sleep", "2147483647"] },
  busybox: { reference: "lab.invalid/busybox:1", file: "busybox.tar", command: ["/bin/sh"] },
} as const;
