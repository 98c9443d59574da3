import type { Cached } from "../../meta/views.js";
import type { ApplyJob } from "./apply/job.js";

/** What a controller remembers of one object between its reconciles. */
export class Notes {
  /** Whether its deletion was seen to hand its children to the garbage collector. */
  collected = false;
  #results: Map<string, string> | undefined;

  get isEmpty(): boolean {
    return !this.collected && !this.#results?.size;
  }

  /** The place for the fingerprint of its status, or of one of its children. */
  resultOf(id: string): ApplyJob["lastResult"] {
    return {
      get: () => this.#results?.get(id),
      set: (fingerprint) => {
        if (fingerprint === undefined) this.#results?.delete(id);
        else (this.#results ??= new Map()).set(id, fingerprint);
      },
    };
  }
}

/** The notes of a controller's objects. Most objects need none. */
export class Notebook {
  readonly #byUid = new Map<string, Notes>();

  /** An object's notes, which are kept until `close` or `forget`. */
  open({ metadata: { uid } }: Cached): Notes {
    const notes = this.#byUid.get(uid) ?? new Notes();
    this.#byUid.set(uid, notes);
    return notes;
  }

  /** Lets go of an object's notes if there is nothing in them. */
  close(object: Cached): void {
    if (this.#byUid.get(object.metadata.uid)?.isEmpty) this.forget(object);
  }

  forget({ metadata: { uid } }: Cached): void {
    this.#byUid.delete(uid);
  }
}
