/** One HTTP request to an apiserver. */
export interface HttpRequest {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The encoded path and query, such as `/api/v1/pods?limit=500`. */
  readonly path: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
  /** Aborting it fails the request, or the reading of its body, with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** How long a network transport waits for the whole answer, or for the headers of a `stream`. */
  readonly timeoutMs?: number | undefined;
  /** True when the body lasts indefinitely, as a watch's or a followed log's does. */
  readonly stream?: boolean | undefined;
}

/** An apiserver's answer, available once its headers are. */
export interface HttpResponse {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  /** Chunk borders mean nothing. Read it to the end or leave the loop, which cancels the rest. */
  readonly body: AsyncIterable<Uint8Array>;
}

/** Carries requests to an apiserver, real or fake. */
export interface Transport {
  /** The server's host and port, for logs and metrics. */
  readonly host: string;
  /** Resolves for every HTTP status, and rejects when no answer came. */
  send(request: HttpRequest): Promise<HttpResponse>;
  /** Fails the requests in flight and refuses later ones. */
  close(): Promise<void>;
}

/** Passes a request on towards the server. */
export type Send = (request: HttpRequest) => Promise<HttpResponse>;

/** Wraps every request, to log, record, retry or inject faults. */
export type Middleware = (request: HttpRequest, next: Send) => Promise<HttpResponse>;
