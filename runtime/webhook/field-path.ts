import type { KubernetesObject } from "../meta/object.js";
import type { Leaf } from "../util/json.js";

// These follow the one path that is given. Listing all paths of a kind would be slow, or endless.

/**
 * `Path` if it leads to a field of `T`, as `spec.ports[0].name` or `metadata.labels[team]` may.
 * What is only known at run time is not checked, and of a choice of paths one has to fit.
 */
export type CheckedPath<T, Path extends string> =
  | Checked<T, Path>
  // The compiler can tell this much even where `T` is a type parameter.
  | (true extends Leads<Pick<KubernetesObject, "apiVersion" | "kind" | "metadata">, Path>
      ? Path
      : never);

type Checked<T, Path extends string> =
  true extends Leads<T, Path> ? Path : "a path to one of the object's fields";

/** Includes `true` if the path leads somewhere in `T`. */
type Leads<T, Path extends string> = Path extends ""
  ? true
  : unknown extends T
    ? true
    : {} extends Record<Before<Before<Path, ".">, "[">, 0>
      ? true
      : Step<NonNullable<T>, Path>;

type Before<Text extends string, Mark extends string> = Text extends `${infer Head}${Mark}${string}`
  ? Head
  : Text;

type Step<T, Path extends string> = T extends Leaf
  ? false
  : T extends readonly (infer Item)[]
    ? Path extends `[${string}]${infer Rest}`
      ? Then<Item, Rest>
      : Path extends `${number}` | `${number}.${string}`
        ? true
        : Leads<Item, Path>
    : string extends keyof T
      ? Path extends `[${string}]${infer Rest}`
        ? Then<T[keyof T], Rest>
        : // A map's key may have dots in it, so nothing tells where it ends.
          true
      : Path extends `[${infer Name}]${infer Rest}`
        ? Leads<T, `${Name}${Rest}`>
        : Named<T, keyof T, Path>;

type Named<T, Name extends keyof T, Path extends string> = Name extends string | number
  ? Path extends `${Name}`
    ? true
    : Path extends `${Name}.${infer Rest}`
      ? Leads<T[Name], Rest>
      : Path extends `${Name}[${infer Rest}`
        ? Leads<T[Name], `[${Rest}`>
        : false
  : false;

type Then<T, Rest extends string> = Leads<T, Rest extends `.${infer Path}` ? Path : Rest>;
