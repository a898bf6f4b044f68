/** What every archive from elsewhere goes through, whatever its format. Each member is checked before it is written. */
import { explaining, SetupError } from "./command.ts";
import { EXECUTABLE, PRIVATE } from "./files.ts";
import type { Files, Host } from "./host.ts";
import { withScratch } from "./scratch.ts";

export interface Limits {
  /** Of all members together, once unpacked. */
  readonly mostBytes: number;
  /** For an archive whose members are read into memory. */
  readonly mostBytesEach?: number;
  readonly mostMembers: number;
}

interface Member {
  readonly name: string;
  readonly kind: "file" | "directory" | "other";
  readonly size: number;
  readonly mode: number;
}

/** Headers and padding, with room for the ten kilobytes that even the smallest archive takes. */
const MEMBER_OVERHEAD = 10_240;

export const escapes = (name: string): boolean => name.startsWith("/") || name.split("/").includes("..");

export class Unpacking {
  readonly directory: string;
  /** The most that the archive itself may take, compressed or not. */
  readonly mostRawBytes: number;
  #members = 0;
  #bytes = 0;

  constructor(
    private readonly files: Files,
    readonly path: string,
    private readonly limits: Limits,
    readonly scratch: string,
  ) {
    this.directory = `${scratch}/contents`;
    this.mostRawBytes = limits.mostBytes + limits.mostMembers * MEMBER_OVERHEAD;
  }

  refusal(reason: string): SetupError {
    return new SetupError(`Refusing ${this.path}: ${reason}`);
  }

  checkRawSize(bytes: number): void {
    if (bytes > this.mostRawBytes) throw this.#tooLarge();
  }

  /** Makes the member, and returns what takes its content. */
  add({ name, kind, size, mode }: Member): (chunk: Uint8Array) => void {
    const { mostBytes, mostBytesEach = mostBytes, mostMembers } = this.limits;
    const refusal = (reason: string) => this.refusal(`${JSON.stringify(name.slice(0, 100))} ${reason}`);
    this.#bytes += size;
    if (++this.#members > mostMembers) throw this.refusal(`it has more than ${mostMembers} members`);
    if (escapes(name)) throw refusal("leads out of it");
    if (kind === "other") throw refusal("is a link or a special file");
    if (this.#bytes > mostBytes) throw this.#tooLarge();
    if (!(size >= 0 && size <= mostBytesEach)) throw refusal(`holds more than ${mostBytesEach} bytes`);

    const path = `${this.directory}/${name}`;
    if (kind === "directory") this.files.makeDirectory(path);
    else this.files.write(path, "", (mode & EXECUTABLE) | PRIVATE);
    let left = size;
    return (chunk) => {
      left -= chunk.length;
      if (left < 0) throw refusal("holds more than it declares");
      this.files.append(path, chunk);
    };
  }

  #tooLarge(): SetupError {
    return this.refusal(`it holds more than ${this.limits.mostBytes} bytes`);
  }
}

/** Has `unpack` fill a private directory, and lends that to `read`. */
export function withContents<T>(
  host: Host,
  { path, limits, scratchName }: { path: string; limits: Limits; scratchName: string },
  unpack: (unpacking: Unpacking) => Promise<void>,
  read: (directory: string) => Promise<T>,
): Promise<T> {
  return withScratch(host, scratchName, async (scratch) => {
    const unpacking = new Unpacking(host.files, path, limits, scratch);
    const info = host.files.stat(path);
    if (info?.kind !== "file") throw new SetupError(`Cannot read ${path}: there is no such file`);
    if (info.size === 0) throw unpacking.refusal("it is empty");
    unpacking.checkRawSize(info.size);
    host.files.makeDirectory(unpacking.directory);
    await explaining(`unpack ${path}`, () => unpack(unpacking));
    return read(unpacking.directory);
  });
}
