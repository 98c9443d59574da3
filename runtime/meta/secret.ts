import { type Fields, isObject } from "../util/json.js";

/** Whether an object is a Secret of the core group. */
export function isSecret({ apiVersion, kind }: Fields): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** A Secret with its `stringData` moved into `data`, as the server stores it. One that the server would refuse is left alone. */
export function withoutStringData<T extends Fields>(secret: T): T {
  const { stringData, ...rest } = secret;
  const data = secret.data ?? {};
  if (!isObject(stringData) || !isObject(data)) return secret;
  const encoded: [string, string][] = [];
  for (const [key, text] of Object.entries(stringData)) {
    if (typeof text === "string") encoded.push([key, Buffer.from(text).toString("base64")]);
    else if (text !== undefined) return secret;
  }
  return { ...(rest as T), data: { ...data, ...Object.fromEntries(encoded) } };
}
