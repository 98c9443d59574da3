// Go's typed clients send built-in kinds as protobuf. Helm keeps its releases in Secrets or
// ConfigMaps that way, so those are read here. The schemas lack the field numbers of the rest.
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { StatusError } from "../../../apiserver/status.js";
import { messageOf } from "../../../util/errors.js";
import { type Fields, getField } from "../../../util/json.js";

/** The media type of such bodies. */
export const PROTOBUF = "application/vnd.kubernetes.protobuf";

/** Reads one value of a field, given what earlier ones made of it. `undefined` leaves it out. */
type Read = (reader: BinaryReader, earlier?: unknown) => unknown;
type Message = Readonly<Record<number, readonly [name: string, read: Read]>>;

const MAGIC = "k8s\0";

function decode(bytes: Uint8Array, message: Message): Fields {
  const reader = new BinaryReader(bytes);
  const fields: Fields = {};
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    const [name, read] = message[number] ?? [];
    if (name && read) fields[name] = read(reader, fields[name]);
    // Go writes a field that is no pointer even when it is empty.
    else if (
      wireType === WireType.LengthDelimited ? reader.bytes().length : reader.skip(wireType)[0]
    )
      throw new Error(`it cannot read field number ${number}`);
  }
  return fields;
}

const string: Read = (reader) => reader.string() || undefined;
const boolean: Read = (reader) => reader.bool();
const integer: Read = (reader) => Number(reader.int64());
const bytes: Read = (reader) => reader.bytes();
const base64: Read = (reader) => Buffer.from(reader.bytes()).toString("base64");
const nested =
  (message: Message): Read =>
  (reader) =>
    decode(reader.bytes(), message);
const list =
  (read: Read): Read =>
  (reader, earlier = []) => {
    (earlier as unknown[]).push(read(reader));
    return earlier;
  };
const map =
  (read: Read): Read =>
  (reader, earlier = Object.create(null)) => {
    const { key = "", value = "" } = decode(reader.bytes(), {
      1: ["key", string],
      2: ["value", read],
    });
    (earlier as Fields)[key as string] = value;
    return earlier;
  };
const time: Read = (reader) => {
  const { seconds } = decode(reader.bytes(), { 1: ["seconds", integer], 2: ["nanos", integer] });
  return seconds
    ? new Date((seconds as number) * 1000).toISOString().replace(".000", "")
    : undefined;
};
const embeddedJson: Read = (reader) =>
  decode(reader.bytes(), { 1: ["raw", (inner) => JSON.parse(inner.string())] }).raw;

const OWNER: Message = {
  1: ["kind", string],
  3: ["name", string],
  4: ["uid", string],
  5: ["apiVersion", string],
  6: ["controller", boolean],
  7: ["blockOwnerDeletion", boolean],
};

const MANAGED_FIELDS: Message = {
  1: ["manager", string],
  2: ["operation", string],
  3: ["apiVersion", string],
  4: ["time", time],
  6: ["fieldsType", string],
  7: ["fieldsV1", embeddedJson],
  8: ["subresource", string],
};

const METADATA = [
  "metadata",
  nested({
    1: ["name", string],
    2: ["generateName", string],
    3: ["namespace", string],
    5: ["uid", string],
    6: ["resourceVersion", string],
    7: ["generation", (reader) => integer(reader) || undefined],
    8: ["creationTimestamp", time],
    9: ["deletionTimestamp", time],
    10: ["deletionGracePeriodSeconds", integer],
    11: ["labels", map(string)],
    12: ["annotations", map(string)],
    13: ["ownerReferences", list(nested(OWNER))],
    14: ["finalizers", list(string)],
    17: ["managedFields", list(nested(MANAGED_FIELDS))],
  }),
] as const;

const KINDS: Readonly<Record<string, Message>> = {
  ConfigMap: {
    1: METADATA,
    2: ["data", map(string)],
    3: ["binaryData", map(base64)],
    4: ["immutable", boolean],
  },
  Secret: {
    1: METADATA,
    2: ["data", map(base64)],
    3: ["type", string],
    4: ["stringData", map(string)],
    5: ["immutable", boolean],
  },
  Namespace: {
    1: METADATA,
    2: ["spec", nested({ 1: ["finalizers", list(string)] })],
    3: ["status", nested({ 1: ["phase", string] })],
  },
  DeleteOptions: {
    1: ["gracePeriodSeconds", integer],
    2: ["preconditions", nested({ 1: ["uid", string], 2: ["resourceVersion", string] })],
    3: ["orphanDependents", boolean],
    4: ["propagationPolicy", string],
    5: ["dryRun", list(string)],
  },
};

const ENVELOPE: Message = {
  1: ["type", nested({ 1: ["apiVersion", string], 2: ["kind", string] })],
  2: ["raw", bytes],
};

/** A protobuf body as JSON. Throws a 415, which says what to do, if it cannot be read. */
export function protobufToJson(body: Buffer): Buffer {
  try {
    if (body.toString("latin1", 0, MAGIC.length) !== MAGIC) throw new Error("it is malformed");
    const { type = {}, raw } = decode(body.subarray(MAGIC.length), ENVELOPE);
    const { kind = "" } = type as { kind?: string };
    const message = getField(KINDS, kind);
    if (!message) throw new Error(`it reads no ${kind} in that form`);
    const content = decode((raw as Uint8Array | undefined) ?? new Uint8Array(), message);
    return Buffer.from(JSON.stringify({ ...(type as Fields), ...content }));
  } catch (error) {
    const advice = `Send JSON: add "--dry-run=client -o json | kubectl create -f -" to a kubectl command, or set a Go client's ContentType to application/json`;
    const message = `FakeServer cannot take this protobuf body, as ${messageOf(error)}. ${advice}`;
    throw new StatusError(415, "UnsupportedMediaType", message);
  }
}
