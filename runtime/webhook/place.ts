/** The steps from an object down to one of its fields. */
export type Steps = (string | number)[];

/** Where a field is in an object. The object itself is at `undefined`. */
export interface Place {
  readonly above: Place | undefined;
  readonly step: string | number;
}

/** The steps that lead to a place. */
export function stepsTo(place: Place | undefined): Steps {
  const steps: Steps = [];
  for (let at = place; at; at = at.above) steps.push(at.step);
  return steps.reverse();
}

/** Whether more than `depth` steps lead to a place. */
export function isBelow(place: Place, depth: number): boolean {
  let at: Place | undefined = place;
  for (let steps = 0; at && steps < depth; steps++) at = at.above;
  return at !== undefined;
}
